// The list of sessions, latest first, and the search inside them.

import { sessionAddress } from "./address.js";
import { get } from "./api.js";
import { h, update } from "./dom.js";
import { poll } from "./polling.js";
import { counted, joined, stateName, statusOf, when } from "./wording.js";

const PATH = "api/sessions/-/recent";
const POLL_MS = 3000;
const TYPING_MS = 250;

export class SessionList {
  #recent = null;
  #trouble = "";
  #found = null;
  #searching = null;
  #typing;
  #current = null;
  #links = h("nav.sessions", { "aria-label": "Sessions" });
  #field = h("input", {
    type: "search",
    maxlength: 500,
    placeholder: "Search sessions",
    "aria-label": "Search sessions",
    oninput: () => this.#searchAfter(TYPING_MS),
    onkeydown: ({ key }) => key === "Enter" && this.#searchAfter(0),
  });
  #polling = poll(PATH, POLL_MS, {
    onChange: (page) => this.#show(page, ""),
    onError: ({ message }) => this.#show(this.#recent, message),
  });
  nodes = [h("a.button", { href: "#/sessions/" }, "New session"), this.#field, this.#links];

  refresh() {
    this.#polling.now();
  }

  close() {
    this.#polling.stop();
    this.#searching?.abort();
    clearTimeout(this.#typing);
  }

  set current(id) {
    this.#current = id;
    this.#draw();
  }

  #show(page, trouble) {
    [this.#recent, this.#trouble] = [page, trouble];
    this.#draw();
  }

  #searchAfter(milliseconds) {
    clearTimeout(this.#typing);
    this.#searching?.abort();
    const text = this.#field.value.trim();
    this.#found = text ? { text, note: "Searching…", sessions: this.#found?.sessions ?? [] } : null;
    if (text) this.#typing = setTimeout(() => this.#search(text), milliseconds);
    this.#draw();
  }

  async #search(text) {
    const { signal } = (this.#searching = new AbortController());
    const page = await get(PATH, { q: text }, signal).catch(({ message }) => ({ note: message, sessions: [] }));
    if (signal.aborted) return;
    this.#found = { text, ...page };
    this.#draw();
  }

  #draw() {
    const { text, sessions = [], more, note = this.#trouble } = this.#found ?? this.#recent ?? {};
    const isEmpty = (this.#found ?? this.#recent) && !sessions.length && !note;
    update(
      this.#links,
      sessions.map((session) => this.#link(session, text)),
      note && h("p", {}, note),
      more && h("p", {}, text ? "Older sessions match too. Add a word." : "Search to find older sessions."),
      isEmpty && h("p", {}, text ? "No session matches." : "No sessions yet."),
    );
  }

  #link(session, text) {
    const { id, title, updated_at, turns, parent, match } = session;
    // A search is not repeated, so how a session stands comes from the list that is.
    const latest = !this.#trouble && this.#recent?.sessions.find((each) => each.id === id);
    const status = latest ? statusOf(latest) : "";
    const href = sessionAddress(id, match ? { message: match.position, find: text } : {});
    return h(
      "a",
      { href, title: id, "aria-current": id === this.#current && "page" },
      h("b", {}, title || id),
      match && excerpt(match.excerpt),
      h("small", {}, joined(when(updated_at), counted(turns, "turn"))),
      parent && h("span.mark", { title: `Forked from ${parent}` }, "Fork"),
      h("span.status", { "data-status": status }, stateName(status)),
    );
  }
}

const excerpt = ({ before, match, after }) => h("span.excerpt", {}, before, h("mark", {}, match), after);
