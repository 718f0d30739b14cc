// Each signal's part in a score.

import { h } from "../lib/dom.js";
import { legend } from "../lib/ui.js";
import { sentence } from "../lib/words.js";

const parts = (trace) => Object.entries(trace).map(([name, part]) => `${sentence(name)} ${part.toFixed(3)}`);

export function meter(trace) {
  const bars = Object.values(trace).map((part, at) =>
    h(`i.colour-${at % 6}`, { style: { width: `${Math.max(0, part) * 100}%` } }),
  );
  return h("div.meter", { role: "img", title: parts(trace).join(", ") }, bars);
}

export const traceView = (trace) => [meter(trace), legend(parts(trace).map((label, at) => [label, at % 6]))];
