// A request in figures: its tokens by kind, what it cost, and what middleware left out.

import { h } from "./dom.js";
import { markFor } from "./request-marks.js";
import { counted, joined, number, outcomeName, used } from "./wording.js";

export function overview(found, onReveal) {
  const kinds = Object.entries(found.tokens).filter(([, tokens]) => tokens);
  const total = kinds.reduce((sum, [, tokens]) => sum + tokens, 0);
  const shares = kinds.map(([kind, tokens]) => {
    const share = h("i", { "data-kind": kind });
    share.style.flexGrow = tokens;
    return share;
  });
  const keys = kinds.map(([kind, tokens]) => h("li", { "data-kind": kind }, `${kind} ${number(tokens)}`));
  const { usage, seconds } = found.details;
  const facts = joined(
    found.model,
    found.purpose !== "turn" && `for a ${found.purpose}`,
    counted(found.messages.length, "message"),
    usage ? used(usage) : `${found.estimated ? "~" : ""}${number(total)} tokens`,
    seconds != null && `${seconds.toFixed(1)} s`,
  );
  return [
    h("p", {}, facts),
    found.outcome !== "ok" && h("p", { "data-outcome": found.outcome }, mishap(found)),
    h("div.shares", {}, shares),
    h("ul.legend", { title: `As counted by ${found.counter}` }, keys),
    h("div.effects", {}, found.effects.map((effect) => effectButton(effect, onReveal))),
  ];
}

function mishap({ outcome, error }) {
  if (error) return error;
  const cause = outcome === "cut_off" ? " Its process ended, and the provider may have charged for it." : "";
  return `This request ${outcome === "started" ? "is" : "was"} ${outcomeName(outcome) || outcome}.${cause}`;
}

function effectButton(effect, onReveal) {
  const { treatment, messages, positions, tokens_before: before, tokens_after: after } = effect;
  const text = `${number(messages)} ${treatment}: ${number(before)} → ${number(after)} tokens`;
  const attributes = { "data-treatment": treatment, title: markFor(effect).text };
  if (!positions.length) return h("span.mark", attributes, text);
  return h("button.mark", { ...attributes, onclick: () => onReveal(positions[0][0]) }, text);
}
