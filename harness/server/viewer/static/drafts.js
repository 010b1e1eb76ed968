// What was typed and not yet stored, by session. Text outlasts a reload of the tab; files don't.

import { newSessionId, randomHex } from "./ids.js";

const NEW_SESSION = "harness-new-session";

const drafts = new Map();

export function draftOf(id) {
  if (!drafts.has(id)) drafts.set(id, new Draft(`harness-draft ${location.pathname} ${id}`));
  return drafts.get(id);
}

/** "New session" goes back to the last new one for as long as that has only a draft. */
export function unusedId() {
  const last = sessionStorage.getItem(NEW_SESSION);
  if (!last || draftOf(last).isEmpty) sessionStorage.setItem(NEW_SESSION, newSessionId());
  return sessionStorage.getItem(NEW_SESSION);
}

/** Whether it was unused until now. */
export function markUsed(id) {
  const wasUnused = sessionStorage.getItem(NEW_SESSION) === id;
  if (wasUnused) sessionStorage.removeItem(NEW_SESSION);
  return wasUnused;
}

class Draft extends EventTarget {
  files = [];
  #name;
  #kept;

  constructor(name) {
    super();
    this.#name = name;
    this.#kept = JSON.parse(sessionStorage.getItem(name)) ?? { text: "" };
  }

  get isEmpty() {
    return !this.text.trim() && !this.files.length;
  }

  get text() {
    return this.#kept.text;
  }

  set text(text) {
    this.#keep({ ...this.#kept, text });
  }

  /** The message to send. Until it is stored, the same message gets the same idempotency key. */
  message() {
    const { text, files } = this;
    const content = JSON.stringify([text.trim(), files.map((f) => [f.name, f.size, f.lastModified])]);
    if (this.#kept.tried?.content !== content) {
      this.#keep({ text, tried: { content, text, key: randomHex(16) } });
    }
    return { text: this.#kept.tried.text, key: this.#kept.tried.key, typed: text, files };
  }

  /** Takes out a message that the server has, and leaves what was added since. */
  remove({ typed, files }) {
    this.files = this.files.filter((file) => !files.includes(file));
    this.#keep({ text: this.text.startsWith(typed) ? this.text.slice(typed.length) : this.text });
    this.dispatchEvent(new Event("change"));
  }

  #keep(kept) {
    this.#kept = kept;
    sessionStorage.removeItem(this.#name);
    try {
      if (kept.text) sessionStorage.setItem(this.#name, JSON.stringify(kept));
    } catch {
      // It is too long for the browser's storage, and lasts until the tab is reloaded.
    }
  }
}
