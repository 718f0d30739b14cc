// Accesses over time, as stacked bars.

import { h, svg } from "../lib/dom.js";
import { card, legend } from "../lib/ui.js";
import { day, moment, number } from "../lib/words.js";

const [HEIGHT, LEFT, TOP, BOTTOM] = [140, 44, 8, 22];
const [LEAST_WIDTH, MOST_WIDTH, MARGINS, LABEL_WIDTH] = [300, 1040, 90, 130];
const MOST_BARS = 120;
const HOUR = 3_600_000;
const DAY = 24 * HOUR;

const endOf = ({ until }) => Math.min(Date.now(), until ? Date.parse(until) - 1 : Infinity);

/** How long a bar is for these filters. */
export function barSeconds(filters) {
  const span = filters.since ? endOf(filters) - Date.parse(filters.since) : Infinity;
  if (span <= 2 * DAY) return HOUR / 1000;
  return (span <= 14 * DAY ? 6 * HOUR : DAY) / 1000;
}

/** The gateway leaves quiet periods out. They get an empty bar here, and too many bars are joined. */
function barsOf({ periods, complete }, filters) {
  const first = Date.parse(filters.since ?? periods[0].start);
  const last = Math.max(endOf(filters), Date.parse(periods.at(-1).start));
  const least = barSeconds(filters) * 1000;
  const step = least * Math.max(1, Math.ceil((last - first) / least / MOST_BARS));
  const place = (time) => Math.max(0, Math.floor(time / step) - Math.floor(first / step));
  const label = (time) =>
    step < DAY ? moment(time, { year: undefined }) : day(new Date(time).toISOString().slice(0, 10));
  const bars = Array.from({ length: place(last) + 1 }, (_, at) => ({
    label: label((Math.floor(first / step) + at) * step),
    counts: [0, 0, 0],
  }));
  for (const period of periods) {
    const failed = complete ? period.failed : 0;
    const { counts } = bars[place(Date.parse(period.start))];
    [period.allowed, period.denied - failed, failed].forEach(
      (amount, at) => (counts[at] += amount),
    );
  }
  return bars;
}

function roundedUp(most) {
  const unit = 2 * 10 ** Math.max(0, Math.floor(Math.log10(most / 2)));
  return Math.ceil(most / unit) * unit;
}

const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0);

export function activityChart(activity, filters) {
  const bars = barsOf(activity, filters);
  const parts = activity.complete
    ? ["allowed", "denied", "could not be done"]
    : ["allowed", "denied or not done"];
  const colours = [0, 4, 5];
  const inWords = (counts) => parts.map((part, at) => `${number(counts[at])} ${part}`);
  const width = Math.min(MOST_WIDTH, Math.max(LEAST_WIDTH, innerWidth - MARGINS));
  const top = roundedUp(Math.max(...bars.map((bar) => sum(bar.counts))));
  const [floor, slot] = [HEIGHT - BOTTOM, (width - LEFT) / bars.length];
  const size = (amount) => (amount ? Math.max(2, (amount / top) * (floor - TOP)) : 0);
  const grid = [0, top / 2, top].map((amount) => {
    const y = floor - size(amount);
    return [
      svg("line", { x1: LEFT, x2: width, y1: y, y2: y }),
      svg("text", { x: LEFT - 8, y: y + 4, "text-anchor": "end" }, number(amount)),
    ];
  });
  const every = Math.ceil(LABEL_WIDTH / slot);
  const columns = bars.map(({ label, counts }, at) => {
    const [middle, thickness] = [LEFT + (at + 0.5) * slot, Math.min(slot * 0.7, 48)];
    const block = (amount, part) =>
      svg("rect", {
        class: `colour-${colours[part]}`,
        x: middle - thickness / 2,
        width: thickness,
        y: floor - sum(counts.slice(part).map(size)),
        height: size(amount),
      });
    return svg(
      "g",
      {},
      svg("title", {}, `${label}: ${inWords(counts).join(", ")}`),
      svg("rect", {
        class: "hover",
        x: middle - slot / 2,
        width: slot,
        y: TOP,
        height: floor - TOP,
      }),
      counts.map(block),
      at % every === 0 &&
        middle < width - 40 &&
        svg("text", { x: middle, y: HEIGHT - 4, "text-anchor": "middle" }, label),
    );
  });
  const totals = inWords(parts.map((_, at) => sum(bars.map((bar) => bar.counts[at]))));
  const name = `Accesses over time: ${totals.join(", ")}`;
  const isSifted = filters.id_ending || ["denied", "failed"].includes(filters.outcome);
  return card(
    "Accesses over time",
    legend(totals.map((words, at) => [words, colours[at]])),
    svg(
      "svg",
      { class: "plot", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": name },
      grid,
      columns,
    ),
    !activity.complete &&
      isSifted &&
      h("small", "Only the newest entries are counted. Choose a shorter period."),
  );
}
