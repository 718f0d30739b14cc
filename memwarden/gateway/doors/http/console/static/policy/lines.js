// The lines that differ between two texts, by their longest common subsequence.

import { h } from "../lib/dom.js";

const CONTEXT = 2;
const MOST_CELLS = 4_000_000; // beyond this, all of the old lines are shown as removed and all of the new as added

function compare(old, fresh) {
  if (old.length * fresh.length > MOST_CELLS)
    return [...old.map((line) => ["-", line]), ...fresh.map((line) => ["+", line])];
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(fresh.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--)
      common[i][j] =
        old[i] === fresh[j]
          ? common[i + 1][j + 1] + 1
          : Math.max(common[i + 1][j], common[i][j + 1]);
  }
  const lines = [];
  for (let i = 0, j = 0; i < old.length || j < fresh.length;) {
    if (old[i] === fresh[j]) (lines.push([" ", old[i++]]), j++);
    else if (j === fresh.length || (i < old.length && common[i + 1][j] >= common[i][j + 1]))
      lines.push(["-", old[i++]]);
    else lines.push(["+", fresh[j++]]);
  }
  return lines;
}

export function lineDiff(oldText, newText) {
  const lines = compare(oldText.split(/\r?\n/), newText.split(/\r?\n/));
  const near = (at) =>
    lines.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).some(([sign]) => sign !== " ");
  const view = ([sign, line], at) =>
    near(at)
      ? h(`div.${{ "+": "good", "-": "bad" }[sign] ?? ""}`, `${sign} ${line}`)
      : near(at - 1) && h("div", "  ⋯");
  return h("pre.diff", { tabindex: 0 }, lines.map(view));
}
