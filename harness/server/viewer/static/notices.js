// What the page has to say: a trouble for as long as it lasts, and a message until it is dismissed.

import { fill, h } from "./dom.js";

export class Notices {
  node = h("div.notices", { role: "alert" });
  #trouble = "";
  #message = "";

  set trouble(text) {
    this.#show(text, this.#message);
  }

  tell(text) {
    this.#show(this.#trouble, text);
  }

  #show(trouble, message) {
    if (trouble === this.#trouble && message === this.#message) return;
    [this.#trouble, this.#message] = [trouble, message];
    const dismiss = h("button.quiet", { "aria-label": "Dismiss", onclick: () => this.tell("") }, "✕");
    fill(
      this.node,
      trouble && h("div.notice", {}, h("p", {}, trouble)),
      message && message !== trouble && h("div.notice", {}, h("p", {}, message), dismiss),
    );
  }
}
