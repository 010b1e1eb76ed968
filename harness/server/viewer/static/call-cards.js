// What a waiting call shows: a title, a body to read, and the controls that answer it.

import { diff } from "./diff.js";
import { h } from "./dom.js";
import { callArguments, fold } from "./message.js";
import { visible } from "./wording.js";

/** `answer(route, body)` posts the answer. */
export function cardParts(call, answer) {
  return (call.kind === "approval" ? approval : question)(call, answer);
}

function approval(call, answer) {
  const decide = (allow) => {
    answer("/approvals", { approvals: { [call.id]: { allow, reason: allow ? "" : reason.value } } });
  };
  const reason = textBox("Reason", "Reason, if you deny", () => decide(false));
  const given = () => callArguments(call.arguments);
  return {
    label: `Approval for ${call.name}`,
    title: `Run ${visible(call.name)}?`,
    body: [
      call.reason && h("p.facts", {}, visible(call.reason)),
      call.preview ? [diff(call.preview), fold("Arguments", call.arguments, given)] : given(),
    ],
    controls: [reason, button("button", "Deny", () => decide(false)), button("button.primary", "Approve", () => decide(true))],
  };
}

function question(call, answer) {
  const give = (text) => text.trim() && answer("/results", { results: { [call.id]: text } });
  const decline = () => answer("/results", { errors: { [call.id]: "The user declined to answer." } });
  const box = textBox("Answer", "Your answer", () => give(box.value));
  const asked = call.name === "ask_user" && questionIn(call.arguments);
  const choices = asked?.choices?.map((choice) => button("button", visible(choice), () => give(choice)));
  return {
    label: `Question from ${call.name}`,
    title: asked ? "A question for you" : `What is the result of ${visible(call.name)}?`,
    body: asked
      ? [h("p.plain", {}, visible(asked.question)), h("div.choices", {}, choices)]
      : callArguments(call.arguments),
    controls: [box, button("button", "Decline", decline), button("button.primary", "Answer", () => give(box.value))],
  };
}

/** An application may have a tool of its own by that name, with other arguments. */
function questionIn(text) {
  try {
    const { question, choices, ...rest } = JSON.parse(text);
    const isPlain = [question, ...(choices ?? [])].every((each) => typeof each === "string");
    return isPlain && !Object.keys(rest).length ? { question, choices: [...(choices ?? [])] } : null;
  } catch {
    return null;
  }
}

const button = (name, text, action) => h(name, { onclick: ({ detail }) => detail < 2 && action() }, text);

function textBox(label, placeholder, onEnter) {
  const onkeydown = ({ key, repeat, isComposing }) => key === "Enter" && !repeat && !isComposing && onEnter();
  return h("input", { placeholder, "aria-label": label, onkeydown });
}
