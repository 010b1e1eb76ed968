// Random names. `crypto.randomUUID` is missing on a page that came over plain HTTP.

export function randomHex(bytes) {
  const values = [...crypto.getRandomValues(new Uint8Array(bytes))];
  return values.map((value) => value.toString(16).padStart(2, "0")).join("");
}

export const newSessionId = () => `${new Date().toISOString().slice(0, 10)}-${randomHex(4)}`;
