// A unified diff of any number of files, in colour.

import { h } from "./dom.js";
import { visible } from "./wording.js";

const LINES = { "+": "span.added", "-": "span.removed", "@": "span.hunk" };

export function diff(text) {
  const lines = visible(text).replace(/\n$/, "").split("\n");
  let isHeader = lines.some((line) => line.startsWith("@@"));
  const row = (line) => {
    if (line.startsWith("diff --git ")) isHeader = true;
    else if (line.startsWith("@@")) isHeader = false;
    return h(isHeader ? LINES["@"] : (LINES[line[0]] ?? "span"), {}, line || " ");
  };
  return h("pre.diff", {}, lines.map(row));
}
