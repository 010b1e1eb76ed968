// The inspector's tabs. Each takes an explained request, and gives a node.

import { singly } from "./clicks.js";
import { fill, h } from "./dom.js";
import { highlight, holds } from "./highlight.js";
import { LongList } from "./long-list.js";
import { callArguments, fold, messageRow } from "./message.js";
import { markFor } from "./request-marks.js";
import { counted, joined, number, used } from "./wording.js";

const MOST_SHOWN = 200_000;
const ENDINGS = { length: "It was cut off at the output limit.", content_filter: "The content filter stopped it." };

const sheet = (label, ...parts) => h("section.sheet", { tabindex: 0, "aria-label": label }, parts);

/** It opens at the first message that has the `wanted` text. */
export function messagesTab(found, { wanted, onReveal, onError }) {
  const { messages } = found;
  const load = (start, stop) => messages.slice(start, stop).map((sent, i) => sentRow(sent, start + i, found, onReveal));
  const list = new LongList({ label: "What the model saw", load, onError });
  const texts = ({ text = "", tool_calls = [] }) => [text, ...tool_calls.map((call) => call.arguments ?? "")];
  const at = wanted ? messages.findIndex(({ message }) => texts(message).some((text) => holds(text, wanted))) : -1;
  list.reveal(Math.max(at, 0), messages.length).then((row) => at >= 0 && row && highlight(row, wanted));
  return list.node;
}

function sentRow(sent, index, { prefix }, onReveal) {
  const { message, kind, tokens, treatment } = sent;
  const { position } = message;
  const reveal = { onclick: () => onReveal(position), title: "Show in the transcript" };
  const notes = [
    treatment && h("span.mark", {}, markFor(sent).text),
    h("span.place", {}, counted(tokens, "token")),
    position != null && h("button.quiet", reveal, `#${position}`),
  ];
  const shown = { ...message, injected: message.injected && !treatment }; // The mark says by whom.
  const row = messageRow(shown, { notes, speaker: kind === "summary" ? kind : message.role });
  row.dataset.treatment = treatment ?? "";
  const broke = prefix?.cause && prefix.messages === index;
  return h("div", {}, broke && h("div.turn", {}, h("span", {}, cacheBreak(prefix))), row);
}

function cacheBreak({ cause, against }) {
  const why = ["model", "tools"].includes(cause) ? `the ${cause} changed` : cause;
  return `The prefix shared with request ${against} ends here (${why})`;
}

export function toolsTab({ details: { tools } }) {
  const definition = ({ name, description, parameters }) =>
    fold(name, description, () => h("pre", {}, `${description}\n\n${JSON.stringify(parameters, null, 2)}`));
  return sheet("Tool definitions", tools.length ? tools.map(definition) : h("p.facts", {}, "No tools were offered."));
}

export function settingsTab({ model, details: { settings } }) {
  return sheet("Settings", callArguments(JSON.stringify({ model, ...settings })));
}

export function wireTab({ request }, { api }) {
  const node = sheet("The body that was sent");
  const show = (text) => {
    const rest = text.length - MOST_SHOWN;
    const more = rest > 0 && h("p.facts", {}, `${number(rest)} more characters are not shown.`);
    fill(node, h("pre", {}, text.slice(0, MOST_SHOWN)), more);
  };
  api.get(`/requests/${request}/wire`).then(
    (body) => show(JSON.stringify(body, null, 2)),
    ({ message }) => fill(node, h("p.facts", {}, message)),
  );
  return node;
}

export function rerunTab({ request }, { api }) {
  const replies = h("div", { "aria-live": "polite" });
  async function rerun() {
    button.disabled = true;
    fill(replies, h("p.facts", {}, "Waiting for the model…"));
    try {
      const done = await api.post(`/requests/${request}/rerun`);
      const ending = ENDINGS[done.finish] && h("p.shortfall", {}, ENDINGS[done.finish]);
      fill(replies, reply("new", done.new), ending, reply("recorded", done.recorded));
    } catch (error) {
      fill(replies, h("p.failure", {}, error.message));
    }
    button.disabled = false;
  }
  const button = h("button", { onclick: singly(() => void rerun()) }, "Send it again");
  const terms = "It goes to this server's model, and costs one request. Nothing is stored, and no tool is run.";
  return sheet("Rerun", h("div.offer", {}, h("p.facts", {}, terms), button), replies);
}

function reply(speaker, { model, message, usage }) {
  const notes = h("span.place", {}, joined(model, usage && used(usage)));
  return messageRow(message ?? { role: "assistant" }, { speaker, notes: [!message && h("span", {}, "no reply"), notes] });
}
