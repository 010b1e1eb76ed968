// A session's transcript, with the sub-agents that its calls started.

import { singly } from "./clicks.js";
import { fill, h } from "./dom.js";
import { LongList } from "./long-list.js";
import { markdown } from "./markdown.js";
import { fold, messageRow } from "./message.js";
import { counted, joined, shortfall, spent, when } from "./wording.js";

export class Transcript extends LongList {
  #api;
  #actions;
  #markOf = () => null;
  #draft;
  #ending;
  #drafts = 0;
  #wanted = null;
  #drawing = false;

  /** With `onFork(turn)`, each turn has a button for it. `viewOf(child)` shows a sub-agent. */
  constructor(api, actions) {
    const [draft, ending] = [h("div.draft"), h("div")];
    const load = (start, stop) => this.#load(start, stop);
    super({ label: "Transcript", load, onError: actions.onError, tail: [ending, draft] });
    [this.#api, this.#actions, this.#draft, this.#ending] = [api, actions, draft, ending];
  }

  /** Catches up with the session's `state`. */
  async show(state) {
    await this.#updateSubAgents();
    await this.grow(state.message_count);
    this.following(() => fill(this.#ending, warning(state)));
  }

  /** `markOf(position)` gives `{ treatment, text }`, or null. */
  mark(markOf = () => null) {
    this.#markOf = markOf;
    for (const row of this.rows) this.#marked(row);
  }

  /** Shows the reply under way: `{ text, reasoning }`, or null once it is stored. */
  async showDraft(reply) {
    this.#wanted = reply;
    if (!reply) {
      this.#drafts += 1;
      fill(this.#draft);
    }
    if (this.#drawing) return;
    this.#drawing = true;
    while (this.#wanted) {
      const [message, draft] = [{ role: "assistant", ...this.#wanted }, this.#drafts];
      this.#wanted = null;
      const [body] = await markdown([message.text]);
      if (draft === this.#drafts) this.#draw(messageRow(message, { body }));
      await new Promise((resolve) => setTimeout(resolve, 80));
    }
    this.#drawing = false;
  }

  #draw(row) {
    if (this.#draft.querySelector("details")?.open) row.querySelector("details")?.unfold();
    this.following(() => fill(this.#draft, row));
  }

  async #load(start, stop) {
    if (start === stop) return [];
    // From one message earlier, since a turn's heading follows the warning of the turn before it.
    const from = Math.max(0, start - 1);
    const page = await this.#api.get("", { start: from, limit: stop - from });
    const messages = page.messages.slice(start - from);
    const bodies = await markdown(messages.map((m) => (m.role === "assistant" ? m.text : "")));
    return messages.map((message, i) => {
      const at = page.turns.findIndex((turn) => turn.start === message.position);
      const body = message.role === "assistant" ? bodies[i] : undefined;
      const notes = [h("span.mark"), h("span.place", {}, `#${message.position}`)];
      const row = messageRow(message, { body, notes });
      this.#showSubAgents(row, page.children);
      const opening = at >= 0 && [warning(page.turns[at - 1]), this.#heading(page.turns[at], message)];
      return this.#marked(h("div", {}, opening, row));
    });
  }

  #heading({ index }, { time }) {
    const { onFork } = this.#actions;
    const fork = { onclick: singly(() => onFork(index)), "aria-label": `Fork after turn ${index}` };
    return h(
      "div.turn",
      {},
      h("span", {}, `Turn ${index}`, time && ` · ${when(time)}`),
      onFork && h("button.quiet", fork, "Fork after this turn"),
    );
  }

  /** A sub-agent starts after its call is stored, so the last reply may have got one since. */
  async #updateSubAgents() {
    const row = this.rows.findLast(({ lastChild }) => lastChild.dataset.role !== "tool")?.lastChild;
    if (!row || !callsIn(row).length) return;
    const { children } = await this.#api.get("", { start: row.dataset.position, limit: 1 });
    this.following(() => this.#showSubAgents(row, children));
  }

  #showSubAgents(row, children) {
    for (const call of callsIn(row)) {
      const child = children.find(({ call_id }) => call_id === call.dataset.call);
      if (!child) continue;
      if (!call.nextSibling?.matches(".sub-agent")) {
        call.after(fold("Sub-agent", "", () => this.#actions.viewOf(child.id)));
        call.nextSibling.classList.add("sub-agent");
      }
      const { message_count, request_count, usage } = child;
      const facts = joined(counted(message_count, "message"), counted(request_count, "request"), spent(usage));
      call.nextSibling.querySelector("summary span").textContent = facts;
    }
  }

  #marked(row) {
    const message = row.lastChild;
    let mark = this.#markOf(Number(message.dataset.position));
    if (mark?.treatment === "sent" && message.dataset.cut) mark = { treatment: "clipped", text: "sent in part" };
    message.dataset.treatment = mark?.treatment ?? "";
    message.querySelector(".mark").textContent = mark?.text ?? "";
    return row;
  }
}

const callsIn = (row) => row.querySelectorAll(":scope > .content > [data-call]");

const warning = (turn) => turn?.warning && h("p.shortfall", {}, shortfall(turn));
