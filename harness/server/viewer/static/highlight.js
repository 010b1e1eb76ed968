// Points at a text in a row, ignoring case and accents. The server decides which rows hold it.

const MOST_MARKED = 200;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toUpperCase();

export const holds = (text, wanted) => folded(text).includes(folded(wanted));

export function clearHighlight() {
  CSS.highlights?.delete("found");
}

/** Opens the folds that hold the text, marks it, and scrolls to its first place. */
export function highlight(row, text) {
  row.animate({ backgroundColor: ["#3d6bd640", "transparent"] }, 1200);
  const wanted = folded(text ?? "");
  if (!wanted) return clearHighlight();
  for (const fold of row.querySelectorAll("details.fold")) {
    if (holds(fold.whole, text)) fold.unfold();
  }
  const ranges = [...row.querySelectorAll(".content")].flatMap((content) => rangesIn(content, wanted));
  CSS.highlights?.set("found", new Highlight(...ranges));
  const [first, list] = [ranges.find((range) => range.getClientRects().length), row.closest(".long-list")];
  if (!first) return;
  const [{ top, bottom }, frame] = [first, list].map((each) => each.getBoundingClientRect());
  if (top < frame.top || bottom > frame.bottom) list.scrollTop += top - frame.top - list.clientHeight / 3;
}

function rangesIn(node, wanted) {
  const [walker, ranges] = [document.createTreeWalker(node, NodeFilter.SHOW_TEXT), []];
  while (walker.nextNode()) {
    const text = walker.currentNode;
    if (!folded(text.data).includes(wanted)) continue;
    const [whole, offsets] = foldedWithOffsets(text.data);
    let at = whole.indexOf(wanted);
    for (; at >= 0 && ranges.length < MOST_MARKED; at = whole.indexOf(wanted, at + wanted.length)) {
      const range = new Range();
      range.setStart(text, offsets[at]);
      range.setEnd(text, offsets[at + wanted.length]);
      ranges.push(range);
    }
  }
  return ranges;
}

/** Folding changes a text's length, so this also gives where each folded character came from. */
function foldedWithOffsets(text) {
  let [whole, offset] = ["", 0];
  const offsets = [];
  for (const character of text) {
    whole += folded(character);
    while (offsets.length < whole.length) offsets.push(offset);
    offset += character.length;
  }
  return [whole, [...offsets, offset]];
}
