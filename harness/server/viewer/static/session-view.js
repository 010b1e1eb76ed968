// One session on the screen: how it stands, its record, the calls that wait, and the composer.

import { sessionAddress } from "./address.js";
import { SessionApi } from "./api.js";
import { Composer } from "./composer.js";
import { fill, h, update } from "./dom.js";
import { draftOf } from "./drafts.js";
import { LiveSession } from "./live-session.js";
import { Notices } from "./notices.js";
import { SessionRecord } from "./session-record.js";
import { WaitingCalls } from "./waiting-calls.js";
import { counted, joined, spent, stateName, statusOf } from "./wording.js";

const ABSENT = "There is no session with this id. A message will start one.";
const REMOVED = "This session was removed. A message will start a new one with its id.";
const REPLACED = "This session was removed, and a new one was started with its id.";
const ELSEWHERE = "Another process has this session open. Its steps appear here as they are stored.";

export class SessionView {
  #api;
  #options;
  #state = null;
  #absence;
  #isActing = false;
  #isLost = false;
  #live;
  #record;
  #composer = null;
  #facts = h("span.facts");
  #status = h("span.status", { role: "status" });
  #notices = new Notices();
  #waiting = new WaitingCalls((route, body) => this.#act(route, body));
  #standing = h("div.standing-of-turn");
  #onError = (error) => this.tell(error.message);

  /**
   * `address(request)` is where the page goes to open a request. `onChange()` is called when the
   * session has changed, and `onExists(id)` when it is known to be stored. One that another page
   * holds has its own `api`.
   */
  constructor(id, options) {
    const { exists = true, readOnly = false, api = SessionApi.of(id) } = options;
    [this.id, this.#api, this.#options, this.#absence] = [id, api, options, exists ? ABSENT : ""];
    this.#live = new LiveSession(api, this, { exists, readOnly });
    this.#record = this.#newRecord();
    if (!readOnly) {
      this.#composer = new Composer(draftOf(id), {
        refresh: () => this.#live.refresh(),
        onSend: (...message) => this.#send(...message),
        onStop: () => api.post("/cancel").then(() => this.#live.watch(), this.#onError),
        onError: this.#onError,
      });
    }
    const welcome = h(
      "div.welcome",
      {},
      h("h2", {}, "Start a conversation"),
      h("p", {}, "Each step is stored as it happens, and you can open every request the model saw."),
    );
    this.node = h(
      exists ? "div.session" : "div.session.new",
      {},
      h("header", {}, h("h1", {}, id), this.#status, this.#facts),
      welcome,
      this.#record.node,
      h("footer", {}, this.#notices.node, !readOnly && [this.#standing, this.#waiting.node, this.#composer.node]),
    );
    this.#live.watch();
  }

  /** On the call that waits, or else on the message box. */
  focus() {
    if (!this.#waiting.focus()) this.#composer.focus();
  }

  close() {
    this.#live.close();
    this.#composer?.close();
  }

  inspect(request) {
    this.#record.inspect(request);
  }

  reveal(position, text) {
    this.#record.reveal(position, text);
  }

  tell(text) {
    this.#notices.tell(text);
  }

  showDraft(reply) {
    this.#record.transcript.showDraft(reply);
  }

  showActing(isActing) {
    this.#isActing = isActing;
    this.#showStanding();
  }

  async showState(state) {
    const before = this.#state;
    if (before?.message_count && (state.started_at !== before.started_at || state.revision < before.revision)) {
      this.#forget();
      this.tell(REPLACED);
    }
    [this.#state, this.#isLost, this.#absence, this.#notices.trouble] = [state, false, REMOVED, ""];
    this.node.classList.remove("new");
    update(this.#facts, facts(state));
    this.#showStanding();
    if (!before) this.#options.onExists?.(this.id);
    if (state.revision !== before?.revision || state.running !== before.running) this.#options.onChange?.();
    await this.#record.show(state);
  }

  /** The session could not be read. */
  showTrouble({ status, message }) {
    const isAbsent = status === 404 && !this.#options.readOnly;
    if (isAbsent && this.#state) this.#forget();
    if (isAbsent) this.node.classList.add("new");
    this.#isLost = !isAbsent && (!status || Boolean(this.#state));
    this.#notices.trouble = isAbsent ? this.#absence : message;
    this.#showStanding();
  }

  #newRecord() {
    const { readOnly } = this.#options;
    return new SessionRecord(this.#api, {
      readOnly,
      onRequest: (request) => this.#goTo(request),
      onError: this.#onError,
      onFork: readOnly ? null : (turn) => this.#fork(turn).catch(this.#onError),
      viewOf: (child) => new SessionView(child, { readOnly: true, api: this.#api.child(child) }).node,
    });
  }

  #forget() {
    const { node } = this.#record;
    [this.#state, this.#record] = [null, this.#newRecord()];
    node.replaceWith(this.#record.node);
    fill(this.#facts);
    this.#options.onChange?.();
  }

  #showStanding() {
    const { pending = [], error, open_elsewhere } = this.#state ?? {};
    const status = this.#isLost ? "unknown" : this.#isActing ? "running" : statusOf(this.#state ?? {});
    this.node.dataset.status = this.#status.dataset.status = status;
    update(this.#status, stateName(status));
    if (!this.#composer) return;
    const running = status === "running";
    const resume = h("button", { onclick: () => this.#act("/resume", {}) }, "Resume");
    const unfinished = status === "unfinished" && [h("p", {}, joined("This turn is unfinished", error)), resume];
    const standing = open_elsewhere && !this.#isLost && !running ? h("p", {}, ELSEWHERE) : unfinished;
    this.#record.transcript.following(() => {
      update(this.#standing, standing && h("div.unfinished", {}, standing));
      this.#waiting.show(pending, { isBusy: running || this.#isActing || Boolean(open_elsewhere) });
      this.#composer.show({ running, waiting: pending.length });
    });
  }

  #act(route, body, options) {
    if (this.#isActing) return;
    this.tell("");
    this.#composer.focus();
    this.#live.act(route, body, options);
  }

  #send(body, key, onStored) {
    const onBegun = () => {
      onStored();
      this.#options.onExists?.(this.id);
      this.#goTo(null);
      this.#record.transcript.toEnd();
    };
    this.#act("/turns", body, { key, onBegun });
  }

  async #fork(turn) {
    const { id } = await this.#api.post("/fork", { turn });
    location.hash = sessionAddress(id);
  }

  #goTo(request) {
    const { address } = this.#options;
    if (!address) this.inspect(request);
    else if (this.node.isConnected) location.hash = address(request);
  }
}

function facts({ turn_count, message_count, request_count, usage, parent }) {
  const text = joined(
    counted(turn_count, "turn"),
    counted(message_count, "message"),
    counted(request_count, "request"),
    spent(usage),
  );
  return [text, parent && [" · forked from ", h("a", { href: sessionAddress(parent) }, parent)]];
}
