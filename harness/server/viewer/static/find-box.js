// A search field that steps through its matches.

import { h } from "./dom.js";
import { number } from "./wording.js";

const TYPING_MS = 250;

export class FindBox {
  #actions;
  #timer;
  #search = { text: "", matches: Promise.resolve([]) };
  #at = -1;
  #count = h("span.count", { "aria-live": "polite" });
  #field;

  /**
   * `search(text)` gives the matches, and `onMatch(match, text)` shows one. `onText(text)` is
   * called when the text to look for has changed.
   */
  constructor({ label, placeholder, ...actions }) {
    this.#actions = actions;
    this.#field = h("input", {
      type: "search",
      placeholder,
      maxlength: 500,
      "aria-label": label,
      oninput: () => {
        clearTimeout(this.#timer);
        this.#timer = setTimeout(() => this.#step(0), TYPING_MS);
      },
      onkeydown: (event) => {
        if (event.key === "Escape" && this.#field.value) event.stopPropagation();
        if (event.key === "Enter" && !event.isComposing) this.#step(event.shiftKey ? -1 : 1);
      },
    });
    const step = (name, sign, by) =>
      h("button.quiet", { "aria-label": `${label}: ${name}`, onclick: () => this.#step(by) }, sign);
    const parts = [this.#field, this.#count, step("previous", "↑", -1), step("next", "↓", 1)];
    this.node = h("div.find", { role: "search" }, parts);
  }

  /** Fills in a search that was made elsewhere, and has led to `match`. */
  async take(text, match) {
    this.#field.value = text;
    await this.#step(0);
    this.#at = (await this.#search.matches).indexOf(match);
    await this.#step(0);
  }

  /** What is searched has changed, so the next step searches again. */
  expire() {
    this.#search.hasExpired = true;
  }

  /** With 0, it only counts. */
  async #step(by) {
    clearTimeout(this.#timer);
    const text = this.#field.value.trim();
    if (text !== this.#search.text) {
      this.#at = -1;
      this.#actions.onText(text);
    }
    if (text !== this.#search.text || this.#search.hasExpired) this.#search = this.#begin(text);
    const search = this.#search;
    const matches = await search.matches;
    if (search !== this.#search) return;
    if (by && matches.length) {
      this.#at = this.#at < 0 && by < 0 ? matches.length - 1 : (this.#at + by + matches.length) % matches.length;
      this.#actions.onMatch(matches[this.#at], text);
    }
    const total = matches.length ? `${number(matches.length)} found` : "None found";
    const place = this.#at < 0 ? total : `${number(this.#at + 1)} of ${number(matches.length)}`;
    this.#count.textContent = text && !search.hasFailed ? place : "";
  }

  #begin(text) {
    const search = { text };
    search.matches = Promise.resolve(text ? this.#actions.search(text) : []).catch((error) => {
      search.hasFailed = search.hasExpired = true;
      this.#actions.onError(error);
      return [];
    });
    return search;
  }
}
