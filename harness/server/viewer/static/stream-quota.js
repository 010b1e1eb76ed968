// A browser gives all tabs of a site six connections, and a stream of events keeps one busy.
// So only the tabs that were used last have a stream. The others ask, and see each stored step.

import { randomHex } from "./ids.js";

const MOST_STREAMS = 3;

const tabs = new BroadcastChannel("harness-streams");

/** Announces a stream, and gives the function that ends it. `onOusted()` asks for that. */
export function claimStream(onOusted) {
  const [name, later] = [randomHex(8), new Set()];
  const hear = ({ data }) => {
    if (data.open) later.add(data.name);
    else later.delete(data.name);
    if (later.size >= MOST_STREAMS) onOusted();
  };
  tabs.addEventListener("message", hear);
  tabs.postMessage({ name, open: true });
  return () => {
    tabs.removeEventListener("message", hear);
    tabs.postMessage({ name, open: false });
  };
}
