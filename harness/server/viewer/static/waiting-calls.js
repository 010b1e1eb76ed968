// The calls that wait for a person, one at a time. A card's buttons work only once all of the card
// has been in view for a moment, so a click that was meant for something else can't answer it.

import { cardParts } from "./call-cards.js";
import { SETTLE_MS } from "./clicks.js";
import { fill, h } from "./dom.js";

export class WaitingCalls {
  node = h("div.waiting");
  #cards = new Map();
  #shown = null;
  #isBusy = false;
  #onAnswer;

  /** `onAnswer(route, body)` posts an answer. */
  constructor(onAnswer) {
    this.#onAnswer = onAnswer;
  }

  /** A call that still waits keeps its card, and so what was typed there. */
  show(calls, { isBusy }) {
    const actions = { onAnswer: this.#onAnswer, onStep: (by) => this.#step(by) };
    const cardFor = (call) => {
      const key = JSON.stringify(call);
      return [key, this.#cards.get(key) ?? new Card(call, actions)];
    };
    [this.#cards, this.#isBusy] = [new Map(calls.map(cardFor)), isBusy];
    const cards = [...this.#cards.values()];
    this.#open(cards.includes(this.#shown) ? this.#shown : cards[0]);
  }

  /** False if no call waits. */
  focus() {
    this.#shown?.focus();
    return Boolean(this.#shown);
  }

  #step(by) {
    const cards = [...this.#cards.values()];
    this.#open(cards.at((cards.indexOf(this.#shown) + by) % cards.length));
    this.#shown.focusStep(by);
  }

  #open(card) {
    if (card !== this.#shown) {
      this.#shown?.hide();
      fill(this.node, card?.node);
    }
    this.#shown = card;
    const cards = [...this.#cards.values()];
    card?.show({ index: cards.indexOf(card), count: cards.length, isBusy: this.#isBusy });
  }
}

class Card {
  #isBusy = true;
  #isInView = false;
  #arming = null;
  #body;
  #buttons;
  #steps;
  #place = h("span");
  #more = h("span.more-below", { hidden: "" }, "Scroll for the rest ↓");
  #sight = new IntersectionObserver((entries) => this.#see(entries.at(-1)), { threshold: 0.98 });
  #size = new ResizeObserver(() => this.#hintAtMore());

  constructor(call, { onAnswer, onStep }) {
    const { label, title, body, controls } = cardParts(call, (...answer) => this.#isBusy || onAnswer(...answer));
    const step = (name, sign, by) => h("button.quiet", { "aria-label": name, onclick: () => onStep(by) }, sign);
    this.#steps = h("div.steps", {}, this.#place, step("Previous call", "←", -1), step("Next call", "→", 1));
    this.#body = h("div.body", { tabindex: 0, onscroll: () => this.#hintAtMore() }, body);
    const asker = call.path.length > 0 && h("span.mark", { title: call.path.join(" / ") }, "from a sub-agent");
    const footer = h("footer", {}, controls);
    this.node = h(
      "section.approval",
      { "aria-label": label, onfocusin: () => this.node.scrollIntoView({ block: "nearest" }) },
      h("header", {}, h("h2", {}, title), asker, this.#more, this.#steps),
      this.#body,
      footer,
    );
    this.#buttons = [this.#body, footer].flatMap((part) => [...part.querySelectorAll("button")]);
    this.#arm();
  }

  show({ index, count, isBusy }) {
    this.#place.textContent = `${index + 1} of ${count}`;
    this.#steps.hidden = count < 2;
    this.#isBusy = isBusy;
    this.#sight.observe(this.node);
    this.#size.observe(this.#body);
    this.#arm();
  }

  hide() {
    this.#sight.disconnect();
    this.#size.disconnect();
    this.#see({ intersectionRatio: 0 });
  }

  focus() {
    this.#body.focus();
  }

  focusStep(by) {
    this.#steps.children[by < 0 ? 1 : 2].focus();
  }

  #see({ intersectionRatio }) {
    this.#isInView = intersectionRatio >= 0.98;
    this.#arm();
  }

  #arm() {
    const enable = (is) => this.#buttons.forEach((button) => (button.disabled = !is));
    if (this.#isInView && !this.#isBusy) return void (this.#arming ??= setTimeout(enable, SETTLE_MS, true));
    clearTimeout(this.#arming);
    this.#arming = null;
    enable(false);
  }

  #hintAtMore() {
    const { scrollHeight, scrollTop, clientHeight } = this.#body;
    this.#more.hidden = scrollHeight - scrollTop - clientHeight < 8;
  }
}
