// Accesses and denials over time, as stacked bars.

import { svg } from "../lib/dom.js";
import { card, legend } from "../lib/ui.js";
import { day, moment, number } from "../lib/words.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [1040, 140, 44, 8, 22];
const MOST_BARS = 120;
const DAY = 86_400_000;

/** The gateway leaves quiet periods out. They get an empty bar here, and too many bars are joined. */
function barsOf(periods, seconds, since) {
  const [first, last] = [Date.parse(since ?? periods[0].start), Math.max(Date.now(), Date.parse(periods.at(-1).start))];
  const step = seconds * 1000 * Math.max(1, Math.ceil((last - first) / (seconds * 1000) / MOST_BARS));
  const place = (time) => Math.floor(time / step) - Math.floor(first / step);
  const bars = Array.from({ length: place(last) + 1 }, (_, at) => ({
    start: (Math.floor(first / step) + at) * step,
    allowed: 0,
    denied: 0,
  }));
  for (const { start, allowed, denied } of periods) {
    const bar = bars[place(Date.parse(start))];
    bar.allowed += allowed;
    bar.denied += denied;
  }
  const label = (time) =>
    step < DAY ? moment(time, { year: undefined }) : day(new Date(time).toISOString().slice(0, 10));
  return bars.map((bar) => ({ ...bar, label: label(bar.start) }));
}

function roundedUp(most) {
  const unit = 2 * 10 ** Math.max(0, Math.floor(Math.log10(most / 2)));
  return Math.ceil(most / unit) * unit;
}

export function activityChart(periods, seconds, since) {
  const bars = barsOf(periods, seconds, since);
  const top = roundedUp(Math.max(...bars.map((bar) => bar.allowed + bar.denied)));
  const [floor, slot] = [HEIGHT - BOTTOM, (WIDTH - LEFT) / bars.length];
  const size = (amount) => (amount ? Math.max(2, (amount / top) * (floor - TOP)) : 0);
  const grid = [0, top / 2, top].map((amount) => {
    const y = floor - size(amount);
    return [
      svg("line", { x1: LEFT, x2: WIDTH, y1: y, y2: y }),
      svg("text", { x: LEFT - 8, y: y + 4, "text-anchor": "end" }, number(amount)),
    ];
  });
  const every = Math.ceil(bars.length / 7);
  const columns = bars.map(({ label, allowed, denied }, at) => {
    const [middle, width] = [LEFT + (at + 0.5) * slot, Math.min(slot * 0.7, 48)];
    const block = (colour, from, amount) =>
      svg("rect", {
        class: colour,
        x: middle - width / 2,
        width,
        y: floor - from - size(amount),
        height: size(amount),
      });
    return svg(
      "g",
      {},
      svg("title", {}, `${label}: ${number(allowed)} allowed, ${number(denied)} denied`),
      svg("rect", { class: "hover", x: middle - slot / 2, width: slot, y: TOP, height: floor - TOP }),
      block("colour-4", 0, denied),
      block("colour-0", size(denied), allowed),
      at % every === 0 &&
        middle < WIDTH - 40 &&
        svg("text", { x: middle, y: HEIGHT - 4, "text-anchor": "middle" }, label),
    );
  });
  const [allowed, denied] = ["allowed", "denied"].map(
    (name) => `${number(bars.reduce((sum, bar) => sum + bar[name], 0))} ${name}`,
  );
  const plot = svg(
    "svg",
    {
      class: "plot",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": `Accesses over time: ${allowed}, ${denied}`,
    },
    grid,
    columns,
  );
  return card(
    "Accesses over time",
    legend([
      [allowed, 0],
      [denied, 4],
    ]),
    plot,
  );
}
