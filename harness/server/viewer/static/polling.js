// Keeps up with what another process writes, by asking while the page is seen.

import { get } from "./api.js";

/** A server that is slow to answer is asked less often, and spends a tenth of its time on it. */
const REST_PER_WAIT = 9;
const LONGEST_REST_MS = 30_000;

/** `onChange(body)` is called when the answer differs, and for the first after an error. */
export function poll(path, milliseconds, { onChange, onError }) {
  let [last, timer, isAsking, isWanted, isStopped] = [null, null, false, false, false];

  /** One asking at a time: a call during one is served by the next. */
  async function now() {
    isWanted = isAsking;
    if (isAsking || isStopped) return;
    clearTimeout(timer);
    isAsking = true;
    const began = performance.now();
    if (!last || !document.hidden) await ask();
    isAsking = false;
    const rest = Math.min(REST_PER_WAIT * (performance.now() - began), LONGEST_REST_MS);
    timer = setTimeout(now, isWanted ? 0 : Math.max(milliseconds, rest));
  }

  async function ask() {
    try {
      const body = await get(path, {}, AbortSignal.timeout(2 * LONGEST_REST_MS));
      const text = JSON.stringify(body);
      if (text !== last && !isStopped) onChange(body);
      last = text;
    } catch (error) {
      last = null;
      if (!isStopped) onError(error);
    }
  }

  function stop() {
    isStopped = true;
    clearTimeout(timer);
  }

  now();
  return { now, stop };
}
