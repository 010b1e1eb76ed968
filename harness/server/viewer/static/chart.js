// The size of each request as a bar. For the keyboard and screen readers it is a slider.

import { fill, h, svg } from "./dom.js";
import { compact, joined, number, outcomeName, percent } from "./wording.js";

const [TOP, BOTTOM, LEFT] = [16, 20, 40];
const MARK_WIDTH = 8;
const SLOT = { least: 3, most: 36 };
const LEGEND = {
  cached: "Cached",
  fresh: "Not cached",
  aside: "Summariser",
  failed: "Failed",
  unanswered: "Cut off",
  compaction: "Compaction",
  found: "Holds the text",
};
const MISHAPS = { error: "failed", overflow: "failed", cut_off: "unanswered", cancelled: "unanswered" };

export class Chart {
  #points = [];
  #selected = null;
  #cursor = null;
  #layout = null;
  #found = new Set();
  #onSelect;
  #readout = h("span.readout");
  #legend = h("ul.legend");
  #highlight = svg("g");
  #plot = svg("svg.plot", {
    tabindex: 0,
    role: "slider",
    "aria-label": "Context size by request",
    "aria-valuemin": 0,
    onpointermove: (event) => this.#point(this.#under(event)),
    onpointerleave: () => this.#point(this.#selected),
    onclick: (event) => this.#onSelect(this.#under(event)),
    onkeydown: (event) => this.#press(event),
  });

  constructor(onSelect) {
    this.#onSelect = onSelect;
    const title = h("h2", {}, "Context size by request");
    const heading = h("header", {}, title, this.#readout, this.#legend);
    this.node = h("section.chart", { hidden: "" }, heading, this.#plot);
    new ResizeObserver(() => this.#draw()).observe(this.#plot);
  }

  show(points) {
    this.#points = points;
    this.node.hidden = !points.length;
    this.#draw();
  }

  select(request) {
    this.#selected = request;
    this.#point(request ?? this.#cursor);
  }

  /** Underlines these requests. */
  markFound(requests) {
    this.#found = new Set(requests);
    this.#draw();
  }

  focus() {
    this.#plot.focus();
  }

  #draw() {
    const width = this.#plot.clientWidth - LEFT;
    if (!this.#points.length || width < SLOT.least) return;
    this.#layout = layOut(this.#points, width, this.#plot.clientHeight - BOTTOM);
    const drawn = Object.entries(bars(this.#layout, this.#found)).filter(([, d]) => d);
    const paths = drawn.map(([kind, d]) => svg(`path.${kind}`, { d }));
    fill(this.#plot, axes(this.#layout, width), this.#highlight, paths);
    fill(this.#legend, drawn.map(([kind]) => h(`li.${kind}`, {}, LEGEND[kind])));
    this.#plot.setAttribute("aria-valuemax", this.#points.length - 1);
    this.#point(this.#cursor);
  }

  /** A compaction's mark is wider than a thin bar, and stands for a request of its own. */
  #under({ clientX, clientY }) {
    const { slot, groups } = this.#layout;
    const { left, top } = this.#plot.getBoundingClientRect();
    const x = clientX - left - LEFT;
    const distance = (group) => Math.abs((group.index + 0.5) * slot - x);
    const marks = groups.filter((group) => group.compaction && distance(group) <= MARK_WIDTH);
    const [mark] = clientY - top < TOP ? marks.sort((a, b) => distance(a) - distance(b)) : [];
    return (mark?.compaction ?? groups[clamp(Math.floor(x / slot), groups.length - 1)].point).request;
  }

  #point(request) {
    this.#cursor = request;
    if (!this.#layout) return;
    const point = this.#points[request] ?? this.#points.at(-1);
    this.#plot.setAttribute("aria-valuenow", point.request);
    this.#plot.setAttribute("aria-valuetext", described(point));
    this.#readout.textContent = described(point);
    const { slot, each, floor } = this.#layout;
    const band = (name, k) =>
      this.#points[k] &&
      svg(name, { x: LEFT + Math.floor(k / each) * slot, y: 0, width: slot, height: floor + 4, rx: 3 });
    fill(this.#highlight, band("rect.cursor", request), band("rect.selected", this.#selected));
  }

  #press(event) {
    const last = this.#points.length - 1;
    const at = clamp(this.#cursor ?? last, last);
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      return this.#onSelect(at);
    }
    const step = event.shiftKey ? Math.ceil(last / 20) : 1;
    const to = {
      ArrowLeft: at - step,
      ArrowDown: at - step,
      ArrowRight: at + step,
      ArrowUp: at + step,
      Home: 0,
      End: last,
      PageUp: this.#points.findLast((p) => p.compacted && p.request < at)?.request ?? 0,
      PageDown: this.#points.find((p) => p.compacted && p.request > at)?.request ?? last,
    }[event.key];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    this.#point(clamp(to, last));
  }
}

const clamp = (value, most) => Math.max(0, Math.min(value, most));

/** Where requests outnumber the room, a bar stands for the largest of several, or one that went wrong. */
function layOut(points, width, floor) {
  const each = Math.ceil(points.length / Math.floor(width / SLOT.least));
  const groups = [];
  for (let i = 0; i < points.length; i += each) {
    const members = points.slice(i, i + each);
    const largest = members.reduce((a, b) => (b.tokens > a.tokens ? b : a));
    const point = members.find(({ outcome }) => MISHAPS[outcome]) ?? largest;
    groups.push({ index: groups.length, members, point, compaction: members.find((each) => each.compacted) });
  }
  const peak = Math.max(10, ...groups.map(({ point }) => point.tokens));
  const top = Math.ceil(peak / magnitude(peak / 2) / 2) * 2 * magnitude(peak / 2);
  const y = (tokens) => floor - (tokens / top) * (floor - TOP);
  return { each, groups, top, floor, y, slot: Math.min(SLOT.most, width / groups.length) };
}

const magnitude = (value) => 10 ** Math.floor(Math.log10(value));

function axes({ each, groups, top, floor, y, slot }, width) {
  const levels = [0, top / 2, top].map((tokens) => [
    svg("path.grid", { d: `M${LEFT} ${y(tokens)}h${width}` }),
    svg("text", { x: LEFT - 8, y: y(tokens) + 4, "text-anchor": "end" }, compact(tokens)),
  ]);
  const least = (70 / slot) * each;
  const step = [1, 2, 5, 10].map((n) => n * magnitude(least)).find((n) => n >= least);
  const ticks = [];
  for (let k = 0; k < groups.length * each; k += step) {
    const x = LEFT + (k / each + 0.5) * slot;
    const attributes = { x, y: floor + BOTTOM - 3, "text-anchor": "middle" };
    if (x < LEFT + width - 16) ticks.push(svg("text", attributes, number(k)));
  }
  return [levels, ticks];
}

/** One path for each kind in the legend. */
function bars({ groups, floor, y, slot }, found) {
  const paths = { fresh: "", cached: "", aside: "", failed: "", unanswered: "", compaction: "", found: "" };
  const width = slot * 0.76;
  for (const { index, members, point, compaction } of groups) {
    const x = LEFT + (index + 0.12) * slot;
    const bar = (top) => `M${x} ${floor}V${top}h${width}V${floor}z`;
    const kind = MISHAPS[point.outcome] ?? (point.purpose === "turn" ? "fresh" : "aside");
    paths[kind] += bar(Math.min(y(point.tokens), floor - (MISHAPS[point.outcome] ? 8 : 2)));
    if (point.cached_share && kind === "fresh") paths.cached += bar(y(point.tokens * point.cached_share));
    if (compaction) paths.compaction += `M${x + (width - MARK_WIDTH) / 2} 3h${MARK_WIDTH}l${-MARK_WIDTH / 2} 7z`;
    if (members.some(({ request }) => found.has(request))) paths.found += `M${x} ${floor + 2}h${width}v4h${-width}z`;
  }
  return paths;
}

function described({ request, tokens, estimated, cached_share, purpose, outcome, compacted }) {
  return joined(
    `Request ${request}`,
    tokens != null && `${estimated ? "~" : ""}${number(tokens)} tokens`,
    cached_share != null && `${percent(cached_share)} cached`,
    purpose !== "turn" && `for a ${purpose}`,
    compacted && "after a compaction",
    outcomeName(outcome),
  );
}
