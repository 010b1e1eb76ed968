// The box for a message and its files. They stay until the server has stored them.

import { fill, h } from "./dom.js";
import { counted, number, visible } from "./wording.js";

// These keep within the server's limits.
const MOST = { files: 100, bytes: 20_000_000 };

export class Composer {
  #draft;
  #actions;
  #waiting = 0;
  #isSubmitting = false;
  #onDraftChange = () => this.#draw();
  #text = h("textarea", {
    rows: 1,
    placeholder: "Send a message",
    "aria-label": "Message",
    oninput: () => (this.#draft.text = this.#text.value),
    onpaste: (event) => event.clipboardData.types.includes("text/plain") || this.#take(event, event.clipboardData),
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#submit();
    },
  });
  #picker = h("input", {
    type: "file",
    multiple: "",
    hidden: "",
    onchange: () => {
      this.#attach([...this.#picker.files]);
      this.#picker.value = "";
    },
  });
  #files = h("ul.attachments", { "aria-label": "Attached files" });
  #warning = h("div.notice");
  #send = h("button.primary", { onclick: () => this.#submit() }, "Send");
  #stop = h("button", { hidden: "", onclick: () => this.#actions.onStop() }, "Stop");

  /**
   * `refresh()` reads the session again, `onSend(body, key, onStored)` sends a message, and
   * `onError(error)` says why one can't go.
   */
  constructor(draft, actions) {
    [this.#draft, this.#actions] = [draft, actions];
    draft.addEventListener("change", this.#onDraftChange);
    const pick = { "aria-label": "Attach files", title: "Attach files", onclick: () => this.#picker.click() };
    const dropping = {
      ondragover: (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
      ondrop: (event) => this.#take(event, event.dataTransfer),
    };
    // Stop has a place of its own, where a double click on Send can't reach it.
    const row = [h("button.quiet.attach", pick, "+"), this.#picker, this.#text, this.#stop, this.#send];
    this.node = h("div.compose", dropping, this.#warning, this.#files, h("div.composer", {}, row));
    this.#draw();
  }

  /** `waiting` counts the calls that a message would close. */
  show({ running, waiting }) {
    this.#send.disabled = running;
    this.#stop.hidden = !running;
    if (running || waiting !== this.#waiting) fill(this.#warning);
    this.#waiting = waiting;
  }

  focus() {
    this.#text.focus();
  }

  close() {
    this.#draft.removeEventListener("change", this.#onDraftChange);
  }

  #draw() {
    if (this.#text.value !== this.#draft.text) this.#text.value = this.#draft.text;
    const chip = (file) => {
      const remove = { "aria-label": `Remove ${file.name}`, onclick: () => this.#detach(file) };
      return h("li", {}, h("span", {}, visible(file.name)), h("button.quiet", remove, "✕"));
    };
    fill(this.#files, this.#draft.files.map(chip));
  }

  #take(event, { files }) {
    if (!files.length) return;
    event.preventDefault();
    this.#attach([...files]);
  }

  #attach(added) {
    const files = [...this.#draft.files, ...added];
    if (files.length > MOST.files || files.reduce((sum, { size }) => sum + size, 0) > MOST.bytes) {
      const limit = `${MOST.files} files, of ${number(MOST.bytes / 1e6)} MB in all`;
      return this.#actions.onError(new Error(`A message may have ${limit}. Attach fewer, or smaller ones.`));
    }
    this.#draft.files = files;
    this.#draw();
    this.focus();
  }

  #detach(file) {
    this.#draft.files = this.#draft.files.filter((each) => each !== file);
    this.#draw();
    this.focus();
  }

  async #submit({ isWarned = false } = {}) {
    if (this.#send.disabled || this.#isSubmitting || this.#draft.isEmpty) return;
    const message = this.#draft.message();
    this.#isSubmitting = true;
    try {
      const body = { message: message.text, files: await Promise.all(message.files.map(encoded)) };
      await this.#actions.refresh(); // Another tab may have left a call waiting a moment ago.
      if (this.#waiting && !isWarned) this.#warn();
      else this.#actions.onSend(body, message.key, () => this.#draft.remove(message));
    } catch (error) {
      this.#actions.onError(error);
    } finally {
      this.#isSubmitting = false;
    }
  }

  #warn() {
    const keep = () => {
      fill(this.#warning);
      this.focus();
    };
    fill(
      this.#warning,
      h("p", { role: "alert" }, `Sending a message denies ${counted(this.#waiting, "waiting call")}.`),
      h("button", { onclick: keep }, "Keep waiting"),
      h("button", { onclick: () => this.#submit({ isWarned: true }) }, "Deny and send"),
    );
  }
}

const encoded = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.split(",").slice(1).pop() ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} can't be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
