// The page of sessions: their list at the side, and one of them open.

import { numberIn, sessionAddress } from "./address.js";
import { fill } from "./dom.js";
import { markUsed, unusedId } from "./drafts.js";
import { SessionList } from "./session-list.js";
import { SessionView } from "./session-view.js";

export const sessionsPage = {
  title: "Sessions",

  open(side, main) {
    const list = new SessionList();
    let view = null;
    fill(side, list.nodes);

    function show(named, query) {
      const id = named || unusedId();
      if (view?.id !== id) {
        view?.close();
        const address = (request) => sessionAddress(id, { request });
        view = new SessionView(id, { exists: Boolean(named), address, onChange: () => list.refresh(), onExists });
        fill(main, view.node);
        list.current = id;
        document.title = `${id} · Harness`;
        if (!named) view.focus();
      }
      view.inspect(numberIn(query, "request"));
      if (numberIn(query, "message") !== null) view.reveal(numberIn(query, "message"), query.get("find"));
    }

    function onExists(id) {
      if (markUsed(id) && view.id === id && view.node.isConnected) location.hash = sessionAddress(id);
    }

    function close() {
      list.close();
      view?.close();
    }

    return { show, close, focus: () => view.focus() };
  },
};
