// One request: what the model saw, word for word, and a tab for each other side of it.

import { fill, h } from "./dom.js";
import { FindBox } from "./find-box.js";
import { overview } from "./request-overview.js";
import { messagesTab, rerunTab, settingsTab, toolsTab, wireTab } from "./request-tabs.js";
import { number } from "./wording.js";

const TABS = { Messages: messagesTab, Tools: toolsTab, Settings: settingsTab, Wire: wireTab, Rerun: rerunTab };
const MOST_SPANS = 12;
const HELD = { message: "sent", summary: "in the summary", instructions: "in the instructions", tools: "in a tool's definition" };
const NOT_HELD = { not_yet: "not yet there", cut: "cut from a long result", withdrawn: "no longer added" };

export class Inspector {
  #api;
  #actions;
  #found = null;
  #count = 0;
  #tab = "Messages";
  #rerun = null;
  #wanted = "";
  #title = h("h2");
  #overview = h("div.overview");
  #spans = h("div.effects");
  #content = h("div.tab");
  #previous = this.#button("Previous request", "←", () => this.#found.request - 1);
  #next = this.#button("Next request", "→", () => this.#found.request + 1);
  #close = this.#button("Close the request", "✕", () => null);
  #tabs;
  #find;

  /**
   * `onRequest(k)` goes to another request, and with null closes. `onReveal(position)` shows a
   * message in the transcript. `onFound(requests)` is given those that hold a searched text.
   */
  constructor(api, actions) {
    [this.#api, this.#actions] = [api, actions];
    const names = Object.keys(TABS).filter((name) => name !== "Rerun" || !actions.readOnly);
    this.#tabs = names.map((name) => h("button.quiet", { onclick: () => this.#open(name) }, name));
    this.#find = new FindBox({
      label: "Find in all requests",
      placeholder: "Find in all requests",
      search: (text) => this.#trace(text),
      onMatch: (request) => (request === this.#found.request ? this.#open("Messages") : actions.onRequest(request)),
      onText: (text) => {
        this.#wanted = text;
        this.#showSpans([]);
      },
      onError: actions.onError,
    });
    this.node = h(
      "div.pane.inspector",
      { hidden: "" },
      h("header.pane-heading", {}, this.#title, this.#previous, this.#next, this.#close),
      this.#overview,
      h("div.tabs", {}, h("div", { role: "group", "aria-label": "Parts of the request" }, this.#tabs), this.#find.node, this.#spans),
      this.#content,
    );
  }

  set requestCount(count) {
    if (count !== this.#count) this.#find.expire();
    this.#count = count;
    this.#enableSteps();
  }

  /** `found` is an explained request with its `details`. Without one, the pane is closed. */
  show(found) {
    this.#found = found;
    this.node.hidden = !found;
    this.#rerun = null;
    if (!found) return void fill(this.#content);
    this.#title.textContent = `What the model saw in request ${found.request}`;
    fill(this.#overview, overview(found, this.#actions.onReveal));
    this.#enableSteps();
    this.#open(this.#tab);
  }

  #open(name) {
    this.#tab = name;
    for (const tab of this.#tabs) tab.ariaPressed = tab.textContent === name;
    const made = () => TABS[name](this.#found, { ...this.#actions, api: this.#api, wanted: this.#wanted });
    fill(this.#content, name === "Rerun" ? (this.#rerun ??= made()) : made()); // A rerun was paid for.
  }

  #button(label, sign, request) {
    const onclick = () => this.#actions.onRequest(request());
    return h("button.quiet", { "aria-label": label, title: label, onclick }, sign);
  }

  #enableSteps() {
    const [request, focused] = [this.#found?.request, document.activeElement];
    this.#previous.disabled = request === 0;
    this.#next.disabled = request >= this.#count - 1;
    if (focused?.disabled && this.node.contains(focused)) this.#close.focus();
  }

  async #trace(text) {
    const { spans } = await this.#api.get("/trace", { q: text });
    return text === this.#wanted ? this.#showSpans(spans) : [];
  }

  /** Gives the requests that hold the text. */
  #showSpans(spans) {
    const chips = spans.slice(-MOST_SPANS).map((span) => {
      const attributes = { "data-treatment": span.held ? "sent" : span.reason, onclick: () => this.#actions.onRequest(span.first) };
      return h("button.mark", attributes, described(span));
    });
    const rest = spans.length - MOST_SPANS;
    fill(this.#spans, rest > 0 && h("span.mark", {}, `${number(rest)} earlier changes`), chips);
    const requests = spans.flatMap(({ held, requests }) => (held ? requests : []));
    this.#actions.onFound(requests);
    return requests;
  }
}

function described({ first, last, held, reason, middleware }) {
  const fate = (held ? HELD : NOT_HELD)[reason] ?? (middleware ? `${reason} by ${middleware}` : reason);
  return `${first === last ? first : `${first}–${last}`}: ${fate}`;
}
