// Keeps up with one session. What is shown comes from asking for the stored state, whatever else
// fails. A turn's events only add the reply under way, and say when to ask at once.

import { claimStream } from "./stream-quota.js";

const POLL_MS = { idle: 3000, running: 1000 };
const PATIENCE_MS = 30_000;
const STORED = new Set(["turn_started", "request_finished", "tool_finished", "reset"]);
const UNANSWERED = "The server did not answer. It is safe to try again: nothing will be done twice.";

export class LiveSession {
  #api;
  #view;
  #mayExist;
  #readOnly;
  #timer;
  #reading = Promise.resolve();
  #nextReading = null;
  #stream = null;
  #wasOusted = false;
  #closed = new AbortController();

  /**
   * `view` has `node`, `showState(state)`, `showTrouble(error)`, `showActing(is)`,
   * `showDraft(reply)` and `tell(text)`.
   */
  constructor(api, view, { exists, readOnly }) {
    [this.#api, this.#view, this.#mayExist, this.#readOnly] = [api, view, exists, readOnly];
    const options = { signal: this.#closed.signal };
    document.addEventListener("visibilitychange", () => this.#attend(), options);
    addEventListener("focus", () => this.#attend(), options);
  }

  close() {
    this.#closed.abort();
    this.#stream?.leave();
    clearTimeout(this.#timer);
  }

  async watch() {
    const state = await this.refresh();
    if (this.#closed.signal.aborted) return;
    const running = state?.running || state?.open_elsewhere;
    if (!running) this.#wasOusted = false;
    if (state?.running && !(this.#readOnly || this.#stream || this.#wasOusted || document.hidden)) {
      this.#follow("/events").catch(() => {}); // The next reading tries again.
    }
    this.#watchAfter(running ? POLL_MS.running : POLL_MS.idle);
  }

  /** Posts `body` to start or continue a turn. `onBegun()` is called once the server has it. */
  async act(route, body, { key, onBegun } = {}) {
    this.#stream?.leave();
    this.#view.showActing(true);
    try {
      await this.#follow(route, { body, key }, onBegun);
    } catch (error) {
      this.#mayExist ||= !(error.status < 500);
      this.#view.tell(error.status ? error.message : UNANSWERED);
      await this.refresh();
    }
    this.#view.showActing(false);
  }

  #watchAfter(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#watchIfSeen(), milliseconds);
  }

  /** A sub-agent's view is in a row of its parent's, which may be folded or have left the page. */
  #watchIfSeen() {
    const { node } = this.#view;
    if (!node.isConnected) this.close();
    else if (document.hidden || node.closest("details:not([open])")) this.#watchAfter(POLL_MS.running);
    else this.watch();
  }

  #attend() {
    this.#wasOusted = false;
    if (document.hidden) this.#stream?.leave();
    else this.#watchIfSeen();
  }

  /** Raises only if the stream never began. One that breaks is as if it had been left. */
  async #follow(route, options, onBegun) {
    const leaving = new AbortController();
    let [hasBegun, isToLeave] = [false, false];
    // A request that is dropped before its answer may or may not have arrived.
    const leave = () => (hasBegun ? leaving.abort() : (isToLeave = true));
    const stream = (this.#stream = { leave });
    const release = claimStream(() => {
      this.#wasOusted = true;
      leave();
    });
    try {
      const batches = await this.#api.events(route, { ...options, signal: leaving.signal });
      hasBegun = this.#mayExist = true;
      onBegun?.();
      if (isToLeave) leave();
      await this.#show(batches).catch(() => {});
      await this.refresh();
    } finally {
      release();
      if (this.#stream === stream) {
        this.#stream = null;
        this.#view.showDraft(null);
      }
    }
  }

  async #show(batches) {
    let [text, reasoning] = ["", ""];
    for await (const batch of batches) {
      for (const event of batch) {
        if (event.type === "text_delta") text += event.text;
        else if (event.type === "reasoning_delta") reasoning += event.text;
        else if (event.type === "reset") ({ text, reasoning } = event);
        else if (["request_finished", "retrying"].includes(event.type)) text = reasoning = "";
        else if (event.type === "notice") this.#view.tell(event.text);
        else if (event.type === "turn_failed") this.#view.tell(event.error.message);
      }
      if (batch.some(({ type }) => STORED.has(type))) await this.refresh();
      this.#view.showDraft(text || reasoning ? { text, reasoning } : null);
    }
  }

  /** Reads the state, or gives null. Reads go one at a time, so an older never follows a newer. */
  refresh() {
    return (this.#nextReading ??= this.#reading.then(() => {
      this.#nextReading = null;
      return (this.#reading = this.#read());
    }));
  }

  async #read() {
    if (this.#closed.signal.aborted || !this.#mayExist) return null;
    try {
      const state = await this.#api.get("", { limit: 0 }, AbortSignal.timeout(PATIENCE_MS));
      if (!this.#closed.signal.aborted) await this.#view.showState(state);
      return state;
    } catch (error) {
      this.#view.showTrouble(error);
      if (!error.status) this.#stream?.leave(); // A stream can hang for ever on a dead server.
      return null;
    }
  }
}
