// The page of workflow runs: their list at the side, and one of them open.

import { numberIn, runAddress } from "./address.js";
import { fill, h, update } from "./dom.js";
import { poll } from "./polling.js";
import { RunView } from "./run-view.js";
import { counted, joined, oneLine, when } from "./wording.js";

const POLL_MS = 3000;

export const runsPage = {
  title: "Runs",

  open(side, main) {
    const links = h("nav.sessions", { "aria-label": "Runs" });
    let [view, listed] = [null, null];
    fill(side, links);

    function draw() {
      if (!listed) return;
      const { runs, count } = listed;
      update(
        links,
        runs.map((run) => runLink(run, run.id === view?.id)),
        count > runs.length && h("p", {}, `${counted(count - runs.length, "older run")}: harness flow ls`),
        !count && h("p", {}, "No runs yet."),
      );
    }

    const list = poll("api/runs", POLL_MS, {
      onChange: (found) => {
        listed = found;
        draw();
      },
      onError: ({ message }) => fill(links, h("p", {}, message)),
    });

    function show(id, query) {
      if (view?.id !== id) {
        view?.close();
        view = id ? new RunView(id, { onStatus: list.now }) : null;
        fill(main, view?.node ?? welcome());
        document.title = "Runs · Harness";
        draw();
      }
      const number = (name) => numberIn(query, name);
      view?.select({ node: query.get("node"), attempt: number("attempt"), request: number("request") });
    }

    function close() {
      list.stop();
      view?.close();
    }

    return { show, close };
  },
};

function runLink(run, isOpen) {
  const { id, slug, task, workflow, repository, created_at, status, verification } = run;
  return h(
    "a",
    { href: runAddress(id), title: `${slug} in ${repository}`, "aria-current": isOpen && "page" },
    h("b", {}, oneLine(task) || slug),
    h("small", {}, joined(when(created_at), workflow, verification)),
    h("span.state", { "data-state": status }, status),
  );
}

function welcome() {
  const how = ["Choose one from the list, or start one with ", h("code", {}, "harness flow run"), "."];
  return h("div.session.new", {}, h("div.welcome", {}, h("h2", {}, "Workflow runs"), h("p", {}, how)));
}
