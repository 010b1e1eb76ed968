// What one request made of each message of the transcript.

/** How the request treated each position of the transcript, for `Transcript.mark`. */
export function marksOf({ messages, effects, purpose }) {
  const sent = new Set(messages.map(({ message }) => message.position));
  const last = [...sent].reduce((a, b) => Math.max(a, b ?? -1), -1);
  return (position) => {
    const holds = ([start, stop]) => start <= position && position < stop;
    const effect = effects.find(({ positions }) => positions.some(holds));
    if (effect) return markFor(effect);
    if (sent.has(position)) return { treatment: "sent", text: "sent" };
    const isLater = purpose === "turn" && position > last;
    return { treatment: "unsent", text: isLater ? "came later" : "not sent" };
  };
}

/** Where the transcript best shows the request: at the edge of what was left out. */
export function focusOf({ messages, effects }) {
  const stops = (treatments) =>
    effects.filter((e) => treatments.includes(e.treatment)).map((e) => e.positions.at(-1)[1] - 1);
  const [edge] = [...stops(["summarised", "dropped"]), ...stops(["cleared", "clipped"])];
  return edge ?? messages.findLast(({ message }) => message.position != null)?.message.position;
}

export const markFor = ({ treatment, middleware }) => ({ treatment, text: `${treatment} by ${middleware}` });
