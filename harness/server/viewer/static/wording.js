// Numbers, times and states, in words.

const STATES = {
  running: "Running",
  unfinished: "Unfinished",
  awaiting_approval: "Needs approval",
  awaiting_result: "Needs an answer",
  elsewhere: "Open elsewhere",
  unknown: "Not connected",
  damaged: "Damaged",
  newer_format: "Newer format",
};

const OUTCOMES = {
  started: "under way",
  cut_off: "cut off before its reply",
  cancelled: "stopped before its reply ended",
  error: "failed",
  overflow: "failed",
};
const HALTS = {
  guardrail: "A guardrail stopped this turn, so its answer is not complete.",
  policy_abort: "The policy stopped this turn, so its answer is not complete.",
  interrupted: "This turn was left unfinished.",
};

export const number = new Intl.NumberFormat("en").format;
export const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const percent = new Intl.NumberFormat("en", { style: "percent" }).format;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const stateName = (status) => STATES[status] ?? "";
export const outcomeName = (outcome) => OUTCOMES[outcome] ?? "";
export const shortfall = ({ stop_reason, warning }) => HALTS[stop_reason] ?? warning;
export const joined = (...facts) => facts.filter(Boolean).join(" · ");
export const oneLine = (text) => text.slice(0, 200).replace(/\s+/g, " ");

/** The store alone can't tell a turn that is under way from one that was left. */
export function statusOf({ status = "", running, open_elsewhere }) {
  if (running) return "running";
  return open_elsewhere && status === "unfinished" ? "elsewhere" : status;
}

const dollars = (digits) => new Intl.NumberFormat("en", { style: "currency", currency: "USD", ...digits }).format;
const [cents, fraction] = [dollars(), dollars({ minimumSignificantDigits: 2, maximumSignificantDigits: 2 })];

function price({ cost, cost_estimated, cost_partial }) {
  if (cost == null) return "";
  const amount = `${cost_estimated ? "~" : ""}${cost && cost < 0.1 ? fraction(cost) : cents(cost)}`;
  return cost_partial ? `at least ${amount}` : amount;
}

/** One request's usage, in full. */
export function used(usage) {
  const { input_tokens, output_tokens, cached_tokens, reasoning_tokens, estimated } = usage;
  const about = estimated ? "~" : "";
  return joined(
    `${about}${number(input_tokens)} in${estimated ? "" : ` (${number(cached_tokens)} cached)`}`,
    `${about}${number(output_tokens)} out${reasoning_tokens ? ` (${number(reasoning_tokens)} reasoning)` : ""}`,
    price(usage),
  );
}

export function spent(usage) {
  const { input_tokens, output_tokens, estimated } = usage;
  return joined(`${estimated ? "~" : ""}${compact(input_tokens + output_tokens)} tokens`, price(usage));
}

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" }).format;
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" }).format;

export function when(text) {
  const time = new Date(text);
  return day(time) === day(new Date()) ? clock(time) : day(time);
}

/** Spells out characters that could hide or reorder what a person is asked to approve. */
export const visible = (text) =>
  text.replace(/(?![\t\n]|\r\n)[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
