// What a session has stored: the chart of its requests, its transcript, and the request that is open.

import { Chart } from "./chart.js";
import { h } from "./dom.js";
import { FindBox } from "./find-box.js";
import { clearHighlight, highlight } from "./highlight.js";
import { Inspector } from "./inspector.js";
import { focusOf, marksOf } from "./request-marks.js";
import { Transcript } from "./transcript.js";

export class SessionRecord {
  #api;
  #onError;
  #state = null;
  #points = [];
  #request = null;
  #target = null;
  #chart;
  #inspector;
  #transcript;
  #find;

  /** `onRequest(k)` asks for a request to be opened, or with null closed. The rest is the Transcript's. */
  constructor(api, { readOnly, onRequest, onError, onFork, viewOf }) {
    [this.#api, this.#onError] = [api, onError];
    const onReveal = (position, text) => this.#reveal(position, text);
    this.#chart = new Chart(onRequest);
    this.#transcript = new Transcript(api, { onError, onFork, viewOf });
    const onFound = (requests) => this.#chart.markFound(requests);
    this.#inspector = new Inspector(api, { readOnly, onRequest, onReveal, onFound, onError });
    this.#find = new FindBox({
      label: "Find in the transcript",
      placeholder: "Find text, #120 or turn 7",
      search: (text) => this.#positionsOf(text),
      onMatch: onReveal,
      onText: clearHighlight,
      onError,
    });
    const jump = (text, onclick) => h("button.quiet", { onclick }, text);
    const heading = h(
      "header.pane-heading",
      {},
      h("h2", {}, "Full transcript"),
      this.#find.node,
      h("button.quiet.inspect-last", { onclick: () => onRequest(this.#points.length - 1) }, "Last request"),
      jump("Start", () => this.#transcript.reveal(0)),
      jump("Latest", () => this.#transcript.toEnd()),
    );
    const transcript = h("div.pane", {}, heading, this.#transcript.node);
    const onkeydown = (event) => {
      if (event.key !== "Escape" || this.#request === null) return;
      event.stopPropagation(); // A sub-agent's record is inside its parent's.
      onRequest(null);
    };
    const panes = h("div.panes", {}, this.#inspector.node, transcript);
    this.node = h("div.record", { onkeydown }, this.#chart.node, panes);
  }

  get transcript() {
    return this.#transcript;
  }

  /** If this fails, the next call draws all that is missing. */
  async show(state) {
    const before = this.#state;
    const isLive = state.running || state.open_elsewhere;
    if (state.revision === before?.revision && isLive === before.isLive) return;
    const chart = async () => {
      const outcome = this.#points[this.#request]?.outcome;
      this.#points = withOutcomes((await this.#api.get("/requests")).requests, isLive);
      this.#transcript.following(() => this.#chart.show(this.#points));
      this.#inspector.requestCount = this.#points.length;
      return outcome !== this.#points[this.#request]?.outcome;
    };
    const [hasRequestChanged] = await Promise.all([chart(), this.#transcript.show(state)]);
    this.#state = { revision: state.revision, count: state.message_count, isLive };
    this.#find.expire();
    if (this.#request !== null && (!before || hasRequestChanged)) await this.#showRequest();
    if (this.#target) await this.reveal(...this.#target);
  }

  /** Opens a request beside the transcript, or with null closes it. */
  inspect(request) {
    if (request === this.#request) return;
    this.#request = request;
    if (this.#state) this.#showRequest().catch(this.#onError);
  }

  /** Shows a message, and the `text` that a search found in it. */
  async reveal(position, text) {
    this.#target = this.#state ? null : [position, text];
    if (this.#target) return;
    await Promise.all([text && this.#find.take(text, position), this.#reveal(position, text)]);
  }

  async #reveal(position, text) {
    const row = await this.#transcript.reveal(position);
    if (row) highlight(row, text);
  }

  async #positionsOf(text) {
    const [, message] = text.match(/^#\s*(\d[\d,]*)$/) ?? [];
    const [, turn] = text.match(/^turn\s*(\d[\d,]*)$/i) ?? [];
    const numberOf = (digits) => Number(digits.replaceAll(",", ""));
    const { positions, turn_start } = await this.#api.get("/matches", { q: text, ...(turn && { turn: numberOf(turn) }) });
    const named = message && numberOf(message) < this.#state.count ? numberOf(message) : turn_start;
    return [...new Set(named == null ? positions : [named, ...positions])];
  }

  async #explained(request) {
    const [found, details] = await Promise.all(["", "/details"].map((part) => this.#api.get(`/requests/${request}${part}`)));
    const wasCutOff = found.outcome === "started" && this.#points[request]?.outcome === "cut_off";
    return { ...found, details, outcome: wasCutOff ? "cut_off" : found.outcome };
  }

  async #showRequest() {
    const request = this.#request;
    this.#chart.select(request);
    const found = request === null ? null : await this.#explained(request).catch(this.#onError);
    if (request !== this.#request) return;
    const hadFocus = this.#inspector.node.contains(document.activeElement);
    this.#inspector.show(found);
    this.node.classList.toggle("inspecting", Boolean(found));
    if (hadFocus && !found) this.#chart.focus();
    this.#transcript.mark(found ? marksOf(found) : undefined);
    await (found ? this.#transcript.reveal(focusOf(found) ?? 0) : this.#transcript.toEnd());
  }
}

/** A request that has only started is under way if it is a live turn's last, and else was cut off. */
function withOutcomes(points, isLive) {
  const isUnderWay = (point) => isLive && point === points.at(-1);
  return points.map((point) =>
    point.outcome === "started" && !isUnderWay(point) ? { ...point, outcome: "cut_off" } : point,
  );
}
