// Calls to the server. Paths are relative to the page, so that any prefix works.

import { token } from "./token.js";

/** A call that failed. `status` is undefined if no answer came. */
class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const get = (path, query, signal) => json(call(path, query, { signal }));

export const post = (path, body, query) => json(call(path, query, posting(body)));

/** The routes of one session, or of the sub-agent in it that `child` names. */
export class SessionApi {
  #path;
  #query;

  constructor(path, child) {
    [this.#path, this.#query] = [path, child ? { child } : {}];
  }

  static of = (id) => new SessionApi(`api/sessions/${encodeURIComponent(id)}`);

  child(id) {
    return new SessionApi(this.#path, id);
  }

  get(route, query, signal) {
    return get(this.#path + route, { ...this.#query, ...query }, signal);
  }

  post(route, body) {
    return post(this.#path + route, body, this.#query);
  }

  /** A turn's events, in the batches in which they arrive. With a body, this starts the turn. */
  async events(route, { body, key, signal }) {
    const options = body ? posting(body) : {};
    const headers = { ...options.headers, Accept: "text/event-stream", ...(key && { "Idempotency-Key": key }) };
    return batches(await call(this.#path + route, {}, { ...options, headers, signal }));
  }
}

// EventSource can't POST, and joining afterwards would miss how a quick turn failed.
async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
  }
}

const posting = (body = {}) => ({
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify(body),
});

function unreachable() {
  throw new ApiError("The server can't be reached. Check that it is still running.");
}

const json = async (response) => (await response).json().catch(unreachable);

async function call(path, query, options) {
  // fetch refuses an address with a login in it, which the page's own may have.
  const url = new URL(path, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  // Not in a header, where it would displace the Basic login of a later server on this port.
  if (token()) url.searchParams.set("token", token());
  const response = await fetch(url, options).catch(unreachable);
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new ApiError(body.error?.message ?? `The server answered ${response.status}.`, response.status);
}
