// Facts as a graph: a box for each thing, and an arrow for each fact.

import { call } from "../lib/api.js";
import { svg } from "../lib/dom.js";
import { form, row, submit, textField } from "../lib/forms.js";
import { card, empty, heading, muted, opener, region } from "../lib/ui.js";
import { count } from "../lib/words.js";
import { showMemory } from "./detail.js";
import { NONE_FOUND, chosen, moreFilters, selection, whoseFields } from "./filters.js";

const [BOX_WIDTH, BOX_HEIGHT, COLUMN, ROW, LEAST_WIDTH] = [150, 28, 290, 40, 1040];
const clipped = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

export default function graphPage() {
  const content = region(async (entity) => {
    const { facts, truncated } = await call("POST /v1/graph", { ...selection(), kinds: undefined, entity });
    if (!facts.length) return card(null, null, empty("No facts match", NONE_FOUND));
    const summary = `${count(facts.length, "fact")}${truncated ? ", and there are more: start from one thing to narrow it" : ""}. Choose an arrow to open its fact.`;
    return card("What is known", muted(summary), graph(facts, (fact) => showMemory(fact, () => content.reload(entity))));
  });
  const search = form(
    ({ entity, ...values }) => (selection({ query: chosen.query, ...values }), content.reload(entity)),
    row(whoseFields(), textField("Start from", "entity", { wide: true, placeholder: "A name or a thing. Leave empty for all facts" }), submit("Show")),
    moreFilters(),
  );
  return [heading("Fact graph", "How the things that agents know are connected."), card(null, null, search), content];
}

/** A tree from each root, left to right: a leaf takes the next row, and a parent lies amid its children. */
function layOut(facts) {
  const nodes = new Map();
  const node = (label) => nodes.get(label.toLowerCase()) ?? nodes.set(label.toLowerCase(), { label, next: [] }).get(label.toLowerCase());
  const edges = facts.map((fact) => ({ fact, from: node(fact.entity), to: node(fact.value) }));
  for (const { from, to } of edges) from.next.push(to), (to.isValue = true);
  let rows = 0;
  function place(one, depth) {
    one.x = 4 + depth * COLUMN;
    const children = [...new Set(one.next)].filter((child) => child.x === undefined);
    for (const child of children) child.x = 0; // taken, so that a sibling does not place it
    for (const child of children) place(child, depth + 1);
    one.y = children.length ? (children[0].y + children.at(-1).y) / 2 : (rows++ + 0.5) * ROW;
  }
  for (const one of [...nodes.values()].sort((a, b) => Boolean(a.isValue) - Boolean(b.isValue))) if (one.x === undefined) place(one, 0);
  return { nodes: [...nodes.values()], edges, height: rows * ROW };
}

function graph(facts, open) {
  const { nodes, edges, height } = layOut(facts);
  const arrows = edges.map(({ fact, from, to }, at) => {
    const [x1, x2] = [from.x + BOX_WIDTH, to.x - 2];
    const earlier = edges.slice(0, at).filter((other) => other.from === from && other.to === to).length;
    const bend = x1 + 22;
    return svg(
      "g", { class: "edge", role: "button", "aria-label": fact.text, ...opener(() => open(fact)) },
      svg("path", { d: `M${x1} ${from.y}C${bend} ${from.y} ${x1} ${to.y} ${bend + 8} ${to.y}H${x2}m-6 -4l6 4l-6 4` }),
      svg("text", { x: x2 - 10, y: to.y - 6 + earlier * 18, "text-anchor": "end" }, clipped(fact.relation.replaceAll("_", " "), 18)),
    );
  });
  const boxes = nodes.map(({ label, x, y, next }) =>
    svg(
      "g", { class: next.length ? "node entity" : "node" }, svg("title", {}, label),
      svg("rect", { x, y: y - BOX_HEIGHT / 2, width: BOX_WIDTH, height: BOX_HEIGHT, rx: 6 }),
      svg("text", { x: x + BOX_WIDTH / 2, y: y + 4, "text-anchor": "middle" }, clipped(label, 22)),
    ),
  );
  const width = Math.max(LEAST_WIDTH, ...nodes.map((one) => one.x + BOX_WIDTH + 4));
  return svg("svg", { class: "plot", viewBox: `0 0 ${width} ${height + 4}`, role: "group", "aria-label": "Facts" }, arrows, boxes);
}
