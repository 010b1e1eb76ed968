// One run on the screen: its graph, what it waits for, and the attempt that is open.

import { runAddress } from "./address.js";
import { SessionApi } from "./api.js";
import { diff } from "./diff.js";
import { fill, h } from "./dom.js";
import { link } from "./markdown.js";
import { poll } from "./polling.js";
import { RunGraph } from "./run-graph.js";
import { SessionView } from "./session-view.js";
import { joined, number, oneLine, spent, visible } from "./wording.js";

const POLL_MS = 1000;

export class RunView {
  #path;
  #polling;
  #graph;
  #run = null;
  #place = {};
  #session = null;
  #header = h("header");
  #notice = h("div.notice", { role: "alert" });
  #standing = h("div.standing", { role: "status" });
  #about = h("div.about");
  #sessionPlace = h("div.session-place");

  /** `onStatus()` is called when the run's status has changed. */
  constructor(id, { onStatus }) {
    this.id = id;
    this.#path = `api/runs/${encodeURIComponent(id)}`;
    this.#graph = new RunGraph((place) => runAddress(id, place));
    const open = h("section.attempt", { "aria-label": "Attempt" }, this.#about, this.#sessionPlace);
    const panes = h("div.run-panes", {}, this.#graph.node, open);
    this.node = h("div.run", {}, this.#header, this.#notice, this.#standing, panes);
    this.#polling = poll(this.#path, POLL_MS, {
      onChange: (run) => {
        if (this.#run && run.status !== this.#run.status) onStatus();
        this.#show(run);
      },
      onError: ({ message }) => {
        fill(this.#notice, h("p", {}, message));
        if (this.#run) fill(this.#header, heading({ ...this.#run, status: "not connected" }));
      },
    });
  }

  close() {
    this.#polling.stop();
    this.#session?.close();
  }

  select(place) {
    this.#place = place;
    if (this.#run) this.#showPlace();
  }

  #show(run) {
    this.#run = run;
    document.title = `${run.slug} · Harness`;
    fill(this.#notice);
    fill(this.#header, heading(run));
    fill(this.#standing, standing(run));
    this.#graph.show(run);
    this.#showPlace();
  }

  /** With none chosen, the latest attempt is open, so the page follows the run. */
  #showPlace() {
    const { nodes } = this.#run;
    const node = nodes.find(({ key }) => key === this.#place.node) ?? latest(nodes);
    const attempt = node.attempts.find((a) => a.number === this.#place.attempt) ?? node.attempts.at(-1);
    this.#graph.select(node.key, attempt?.number);
    fill(this.#about, about(node, attempt));
    const id = attempt?.session_id;
    if (id !== this.#session?.id) {
      this.#session?.close();
      this.#session = id ? this.#watch(id, { node: node.key, attempt: attempt.number }) : null;
      fill(this.#sessionPlace, this.#session?.node);
    }
    this.#session?.inspect(this.#place.request);
  }

  #watch(id, place) {
    return new SessionView(id, {
      readOnly: true,
      api: new SessionApi(`${this.#path}/sessions/${encodeURIComponent(id)}`),
      address: (request) => runAddress(this.id, { ...place, request }),
    });
  }
}

function latest(nodes) {
  const began = ({ attempts }) => Date.parse(attempts.at(-1)?.started_at) || 0;
  return nodes.reduce((a, b) => (began(b) && began(b) >= began(a) ? b : a));
}

const state = (status) => h("span.state", { "data-state": status }, status);
const command = (text) => h("pre.command", {}, visible(text));

function heading({ slug, task, status, verification, workflow, branch, usage, pull_request }) {
  const used = usage.input_tokens && spent(usage);
  return [
    h("h1", { title: task }, oneLine(task) || slug),
    state(status),
    h("span.facts", {}, joined(verification, slug, workflow, branch, used)),
    pull_request && link(pull_request, "Pull request"),
  ];
}

function standing({ question, reason, resume, obstacle }) {
  return [
    question && asked(question, obstacle),
    reason && h("p.words", {}, reason),
    resume && [h("p.facts", {}, "To carry it on:"), command(resume)],
    obstacle && h("p.words", {}, obstacle),
  ];
}

function asked({ text, diff: changes, expires_at, expired, commands }, obstacle) {
  const time = new Date(expires_at).toLocaleString();
  const where = commands.length ? "in a terminal:" : "where it was asked.";
  return [
    h("p.words.question", {}, visible(text)),
    !obstacle && h("p.facts", {}, expired ? `The question expired on ${time}.` : `Answer by ${time}, ${where}`),
    commands.map(command),
    changes && [h("p.facts", {}, "The changes that are not committed yet:"), diff(changes)],
  ];
}

function about(node, attempt) {
  const { started_at, ended_at, provider, reason, session_id, usage } = attempt ?? {};
  const seconds = Math.round((Date.parse(ended_at) - Date.parse(started_at)) / 100) / 10;
  const facts = joined(
    node.foreach && `item ${node.item} of ${node.foreach}`,
    attempt && `attempt ${attempt.number}`,
    provider,
    ended_at && `${number(seconds)} s`,
    provider && (ended_at || usage.input_tokens) && spent(usage),
  );
  const hasOutput = node.output && !session_id && attempt === node.attempts.at(-1);
  return [
    h("header", {}, h("h2", {}, node.id), state((attempt ?? node).status), h("span.facts", {}, facts)),
    node.description && h("p.facts", {}, node.description),
    reason && h("p.words", {}, reason),
    hasOutput && h("pre", {}, node.output),
  ];
}
