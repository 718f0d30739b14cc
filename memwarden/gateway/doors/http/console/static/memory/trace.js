// Why a search found a memory: each signal's part in its score, in points out of 100.

import { h } from "../lib/dom.js";
import { legend, section } from "../lib/ui.js";
import { count, sentence } from "../lib/words.js";

// For each signal, its words and its colour. Those that share their words are added up.
const SIGNALS = {
  vector: ["Similar in meaning", 0],
  terms: ["Has the question's words", 1],
  rerank: ["A second, closer reading", 3],
  speaker: ["Said by someone whom the question names", 4],
  date: ["Fits the time asked about", 2],
  time: ["Says when it happened", 2],
  question: ["The conversation around it fits", 5],
  neighbours: ["The conversation around it fits", 5],
  recency: ["Recent", 2],
  importance: ["Marked as important", 3],
  frequency: ["Often recalled", 4],
};

export const points = (score) => Math.round(score * 100);

/** The parts that are worth a point, largest first, each as `{ words, colour, part }`. */
function partsOf(trace) {
  const parts = new Map();
  for (const [name, part] of Object.entries(trace)) {
    const [words, colour] = SIGNALS[name] ?? [sentence(name), 5];
    parts.set(words, { words, colour, part: part + (parts.get(words)?.part ?? 0) });
  }
  return [...parts.values()].filter(({ part }) => points(part) > 0).sort((a, b) => b.part - a.part);
}

const inWords = ({ words, part }) => `${words}: ${count(points(part), "point")}`;

export function meter(trace) {
  const parts = partsOf(trace);
  const bars = parts.map(({ colour, part }) =>
    h(`i.colour-${colour}`, { style: { width: `${part * 100}%` } }),
  );
  return h("div.meter", { role: "img", title: parts.map(inWords).join(", ") }, bars);
}

export function traceLegend(results) {
  const parts = results.flatMap((one) => partsOf(one.trace));
  return legend([...new Map(parts.map(({ words, colour }) => [words, colour]))]);
}

export const traceView = ({ score, trace }) =>
  section(
    `Why the search found it: ${points(score)} of 100 points`,
    meter(trace),
    legend(partsOf(trace).map((one) => [inWords(one), one.colour])),
    h(
      "small",
      "Points order the results of one search. They do not say how likely the memory is to be true.",
    ),
  );
