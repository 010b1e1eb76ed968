// The page's address: #/PAGE/ID?QUERY.

export function addressOf(page, id, place = {}) {
  const query = new URLSearchParams(Object.entries(place).filter(([, value]) => value != null));
  return `#/${page}/${encodeURIComponent(id)}${query.size ? `?${query}` : ""}`;
}

/** `place` may have a `request` to open, or a `message` to show and the text to `find` in it. */
export const sessionAddress = (id, place) => addressOf("sessions", id, place);

/** `place` may have a `node`, an `attempt` of it, and a `request` of that. */
export const runAddress = (id, place) => addressOf("runs", id, place);

export function currentAddress() {
  const [, page, id, query] = location.hash.match(/^#?\/*([^/?]*)\/?([^/?]*)[^?]*(.*)$/s);
  return { page, id: decoded(id), query: new URLSearchParams(query) };
}

export const numberIn = (query, name) => (/^\d+$/.test(query.get(name)) ? Number(query.get(name)) : null);

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // The server then says what is wrong with the id.
  }
}
