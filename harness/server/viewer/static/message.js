// One message as a row. Reasoning, calls and results are folded, and whole once opened.

import { h } from "./dom.js";
import { link, plain } from "./markdown.js";
import { joined, number, oneLine, visible } from "./wording.js";

const INLINE_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;

/** `body` stands for the text, if that was rendered. `notes` go beside the speaker. */
export function messageRow(message, { body, notes, speaker = message.role } = {}) {
  const { role, text = "", reasoning, images = [], files = [], tool_calls: calls = [] } = message;
  const flags = joined(
    message.injected && "added by Harness",
    message.interrupted && "interrupted",
    message.kind === "rejected" && "rejected by a check, and not shown",
  );
  return h(
    "article.message",
    { "data-role": speaker, "data-position": message.position, "data-cut": Boolean(message.uncut) },
    h("header", {}, h("b", {}, speaker), flags && h("span", {}, flags), notes),
    h(
      "div.content",
      {},
      reasoning && fold("Reasoning", reasoning, () => plain(reasoning)),
      role === "tool" ? result(message) : text && (body ?? plain(text)),
      images.map(image),
      files.map(({ name }) => h("p.facts", {}, `[file: ${visible(name ?? "")}]`)),
      calls.map(toolCall),
    ),
  );
}

function toolCall({ id, name, arguments: given = "{}", cut_off }) {
  const node = fold(joined(`→ ${name}`, cut_off && "cut off"), given, () => callArguments(given));
  node.dataset.call = id;
  return node;
}

export function callArguments(text) {
  const fields = fieldsOf(text);
  if (!fields.length) return h("pre", {}, visible(text));
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const rows = fields.map(([name, value]) => [
    h("dt", {}, visible(name)),
    h("dd", {}, visible(shown(value))),
  ]);
  return h("dl.arguments", {}, rows);
}

function fieldsOf(text) {
  if (/\d{16}/.test(text)) return []; // Parsing would round such a number.
  try {
    return text.trimStart().startsWith("{") ? Object.entries(JSON.parse(text)) : [];
  } catch {
    return [];
  }
}

function result({ name = "result", text = "", uncut, outcome = "ok" }) {
  const label = joined(`← ${name}`, outcome !== "ok" && outcome, uncut && "cut for the model");
  const node = fold(label, text, () => h("pre", {}, text));
  node.dataset.outcome = outcome;
  if (!uncut) return node;
  const sizes = `${number(uncut.length)} characters, of which the model got about ${number(text.length)}`;
  return [node, fold("The whole result, never sent", sizes, () => h("pre", {}, uncut), uncut)];
}

function image({ url }) {
  if (INLINE_IMAGE.test(url)) return h("img", { src: url, alt: "An attached image" });
  return h("p", {}, link(url, `[image: ${oneLine(url)}]`));
}

/** `content()` is built when it is first opened. `whole` is the text that a search can find in it. */
export function fold(label, preview, content, whole = preview) {
  const summary = h("summary", {}, h("b", {}, label), h("span", {}, oneLine(preview)));
  const node = h("details.fold", {}, summary);
  const build = () => node.children.length > 1 || node.append(content());
  node.addEventListener("toggle", build);
  const unfold = () => {
    node.open = true;
    build();
  };
  return Object.assign(node, { whole, unfold });
}
