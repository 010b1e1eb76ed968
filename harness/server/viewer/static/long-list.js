// A scrolling list of any length, of which only a few pages are ever in the document.

import { fill, h } from "./dom.js";

const PAGE = 60;
const MOST = 4 * PAGE;

export class LongList {
  #load;
  #onError;
  #start = 0;
  #count = 0;
  #queue = Promise.resolve();
  #rows = h("div.rows");
  #earlier = h("button.more", { hidden: "", onclick: () => this.#extendUp() }, "Earlier messages");
  #later = h("button.more", { hidden: "", onclick: () => this.#extendDown() }, "Later messages");
  #tail = h("div.tail");

  /** `load(start, stop)` gives one node for each index. `tail` stands after the last. */
  constructor({ label, load, onError, tail }) {
    this.#load = load;
    this.#onError = onError;
    fill(this.#tail, tail);
    const attributes = { tabindex: 0, "aria-label": label, onscroll: () => this.#nearEdge() };
    const parts = [this.#earlier, this.#rows, this.#later, this.#tail];
    this.node = h("section.long-list", attributes, parts);
  }

  get rows() {
    return [...this.#rows.children];
  }

  get #stop() {
    return this.#start + this.#rows.children.length;
  }

  get #below() {
    return this.node.scrollHeight - this.node.scrollTop - this.node.clientHeight;
  }

  /** The list now has `count` rows. A reader who is at its end stays there. Raises if it fails. */
  grow(count) {
    const change = async () => {
      const [stop, before] = [this.#stop, this.#count];
      const following = stop === before && this.#below < 60;
      this.#count = count;
      try {
        if (count < stop || (following && count - stop > PAGE)) return await this.#showEnd();
        if (stop === before && count > stop) await this.#append();
      } catch (error) {
        this.#count = before; // So that the next try still follows the end.
        throw error;
      }
      if (following) this.node.scrollTop = this.node.scrollHeight;
    };
    return this.#inTurn(change, (error) => Promise.reject(error));
  }

  /** Makes a change that alters heights, and keeps the end in sight if it was. */
  following(change) {
    const wasAtEnd = this.#stop === this.#count && this.#below < 60;
    change();
    if (wasAtEnd) this.node.scrollTop = this.node.scrollHeight;
  }

  toEnd() {
    return this.#inTurn(() => this.#showEnd());
  }

  reveal(index, count) {
    return this.#inTurn(async () => {
      this.#count = count ?? this.#count;
      if (index < this.#start || index >= this.#stop) await this.#show(index - PAGE / 2);
      const row = this.#rows.children[index - this.#start];
      if (row) this.node.scrollTop = row.offsetTop - this.node.clientHeight / 3;
      return row;
    });
  }

  async #showEnd() {
    if (this.#stop !== this.#count) await this.#show(this.#count);
    this.node.scrollTop = this.node.scrollHeight;
  }

  async #show(from) {
    const start = Math.max(0, Math.min(from, this.#count - PAGE));
    const stop = Math.min(start + PAGE, this.#count);
    fill(this.#rows, await this.#load(start, stop));
    this.#start = start;
    this.#markEnds();
  }

  #nearEdge() {
    if (this.node.scrollTop < 300) this.#extendUp(() => this.node.scrollTop < 300);
    if (this.#below < 300) this.#extendDown(() => this.#below < 300);
  }

  #extendUp(stillWanted = () => true) {
    this.#inTurn(async () => {
      if (!this.#start || !stillWanted()) return;
      const start = Math.max(0, this.#start - PAGE);
      const rows = await this.#load(start, this.#start);
      this.#keepingInPlace(this.#rows.firstChild, () => {
        this.#rows.prepend(...rows);
        this.#start = start;
        for (const row of this.rows.slice(MOST)) row.remove();
      });
    });
  }

  #extendDown(stillWanted = () => true) {
    this.#inTurn(() => this.#stop < this.#count && stillWanted() && this.#append());
  }

  async #append() {
    const rows = await this.#load(this.#stop, Math.min(this.#stop + PAGE, this.#count));
    this.#keepingInPlace(this.#rows.lastChild, () => {
      this.#rows.append(...rows);
      const excess = this.rows.slice(0, -MOST);
      for (const row of excess) row.remove();
      this.#start += excess.length;
    });
  }

  #keepingInPlace(row, change) {
    const offset = row && row.offsetTop - this.node.scrollTop;
    change();
    this.#markEnds();
    if (row) this.node.scrollTop = row.offsetTop - offset;
  }

  #markEnds() {
    this.#earlier.hidden = !this.#start;
    this.#tail.hidden = this.#stop < this.#count;
    this.#later.hidden = !this.#tail.hidden;
  }

  /** One change at a time, since each loads rows for the range that it found. */
  #inTurn(change, onError = this.#onError) {
    const done = this.#queue.then(change).finally(() => this.#markEnds());
    this.#queue = done.catch(() => {});
    return done.catch(onError);
  }
}
