// Facts as a graph: a box for each thing, and an arrow for each fact.

import { call } from "../lib/api.js";
import { h, svg } from "../lib/dom.js";
import { form, row, submit, textField } from "../lib/forms.js";
import { keepHere, keptHere } from "../lib/kept.js";
import { card, empty, heading, muted, opener, region } from "../lib/ui.js";
import { count } from "../lib/words.js";
import { showMemory } from "./detail.js";
import { NONE_FOUND, choose, chosen, strangerNotice, subjectField } from "./filters.js";

const [BOX_WIDTH, BOX_HEIGHT, COLUMN, ROW] = [150, 28, 290, 44];
const LEAST_SCALE = 0.9; // below this the words are hard to read, so the graph scrolls instead
const SESSION = "console graph"; // its placeholders keep their numbers, so one of them can be the next start
const clipped = (text, most) =>
  [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;

function noneFound(entity) {
  if (!entity) return empty("No facts match", NONE_FOUND);
  const advice = chosen.subject
    ? "Try one word of it, or leave it empty."
    : "Facts about a person are found only with their id.";
  return empty(`No fact names “${entity}”`, advice);
}

export default function graphPage() {
  let entity = keptHere()?.entity;
  const content = region(async () => {
    const fields = {
      subject: chosen.subject ?? null,
      entity,
      partial: true,
      depth: 3,
      session: SESSION,
    };
    const { facts, truncated } = await call("POST /v1/graph", fields);
    const stranger = await strangerNotice(facts);
    if (!facts.length) return [stranger, card(null, null, noneFound(entity))];
    const more = truncated ? ", and there are more" : "";
    const summary = `${count(facts.length, "fact")}${more}. Choose an arrow to open its fact, or a box to start from it.`;
    const drawing = graph(facts, (fact) => showMemory(fact, content.reload), startFrom);
    return [stranger, card("What is known", muted(summary), h("div.scroll.graph", drawing))];
  });
  const start = textField("Start from", "entity", {
    wide: true,
    value: entity,
    placeholder: "A name or a thing, or empty for all",
  });
  function startFrom(label) {
    entity = label;
    start.control.value = label ?? "";
    keepHere({ entity });
    return content.reload();
  }
  const search = form(
    (values) => (choose({ ...chosen, subject: values.subject }), startFrom(values.entity)),
    row(subjectField(), start, submit("Show")),
  );
  return [
    heading("Fact graph", "How the things that agents know are connected."),
    card(null, null, search),
    content,
  ];
}

/**
 * Trees from left to right: a leaf takes the next row, and a parent lies amid its children. A thing that several
 * facts lead to is drawn again, dashed, so that no arrow crosses another.
 */
function layOut(facts) {
  const keyOf = (label) => label.toLowerCase();
  const about = Map.groupBy(facts, (fact) => keyOf(fact.entity));
  const values = new Set(facts.map((fact) => keyOf(fact.value)));
  const [drawn, nodes, edges] = [new Set(), [], []];
  let rows = 0;
  function place(label, depth) {
    const repeated = drawn.has(keyOf(label));
    drawn.add(keyOf(label));
    const own = repeated ? [] : (about.get(keyOf(label)) ?? []);
    const children = own.map((fact) => place(fact.value, depth + 1));
    const y = children.length ? (children[0].y + children.at(-1).y) / 2 : (rows++ + 0.5) * ROW;
    const node = {
      label,
      x: 4 + depth * COLUMN,
      y,
      style: repeated ? "repeated" : own.length ? "entity" : "",
    };
    nodes.push(node);
    edges.push(...own.map((fact, at) => ({ fact, from: node, to: children[at] })));
    return node;
  }
  const rank = ([key, own]) => 2 * values.has(key) - Math.sign(own[0].subjects.length); // the person's own facts first
  for (const [key, own] of [...about].sort((a, b) => rank(a) - rank(b)))
    if (!drawn.has(key)) place(own[0].entity, 0);
  return { nodes, edges, height: rows * ROW };
}

function graph(facts, open, startFrom) {
  const { nodes, edges, height } = layOut(facts);
  const curves = [];
  const arrows = edges.map(({ fact, from, to }) => {
    const [x1, x2] = [from.x + BOX_WIDTH, to.x - 2];
    const bend = x1 + 22;
    curves.push(
      svg("path", { d: `M${x1} ${from.y}C${bend} ${from.y} ${x1} ${to.y} ${bend} ${to.y}` }),
    );
    return svg(
      "g",
      { class: "edge", role: "button", "aria-label": fact.text, ...opener(() => open(fact)) },
      svg("rect", { class: "hover", x: bend, y: to.y - 22, width: x2 - bend, height: 30, rx: 4 }),
      svg("path", { d: `M${bend} ${to.y}H${x2}m-6 -4l6 4l-6 4` }),
      svg(
        "text",
        { x: x2 - 10, y: to.y - 6, "text-anchor": "end" },
        clipped(fact.relation.replaceAll("_", " "), 18),
      ),
    );
  });
  const boxes = nodes.map(({ label, x, y, style }) =>
    svg(
      "g",
      {
        class: `node ${style}`,
        role: "button",
        "aria-label": `Start from ${label}`,
        ...opener(() => startFrom(label)),
      },
      svg("title", {}, label),
      svg("rect", { x, y: y - BOX_HEIGHT / 2, width: BOX_WIDTH, height: BOX_HEIGHT, rx: 6 }),
      svg("text", { x: x + BOX_WIDTH / 2, y: y + 4, "text-anchor": "middle" }, clipped(label, 22)),
    ),
  );
  const width = Math.max(...nodes.map((one) => one.x + BOX_WIDTH + 4));
  return svg(
    "svg",
    {
      class: "plot",
      viewBox: `0 0 ${width} ${height + 4}`,
      style: { minWidth: `${width * LEAST_SCALE}px`, maxWidth: `${width}px` },
      role: "group",
      "aria-label": "Facts",
    },
    curves,
    svg("g", {}, arrows),
    boxes,
  );
}
