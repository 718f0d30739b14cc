// Memories as dots: those that mean similar things lie close together.

import { call } from "../lib/api.js";
import { fill, h, svg } from "../lib/dom.js";
import { form, row, submit } from "../lib/forms.js";
import { card, empty, heading, legend, opener, region, tokenText } from "../lib/ui.js";
import { KINDS, SOURCES, day, memories, number } from "../lib/words.js";
import { showMemory } from "./detail.js";
import {
  NONE_FOUND,
  choose,
  chosen,
  moreFilters,
  selection,
  strangerNotice,
  whoseFields,
} from "./filters.js";

const [WIDTH, HEIGHT, MARGIN] = [740, 380, 32];
const [LEAST_GAP, MOST_STEPS] = [9, 70];
const colourOf = (kind) => Object.keys(KINDS).indexOf(kind);

export default function mapPage() {
  const content = region(async () => {
    const found = await call("POST /v1/memories/map", selection());
    const none = card(null, null, empty("No memories match", NONE_FOUND));
    return [
      await strangerNotice(found.memories),
      found.memories.length ? mapView(found, content.reload) : none,
    ];
  });
  const search = form(
    (values) => (choose({ query: chosen.query, ...values }), content.reload()),
    row(whoseFields(), submit("Show")),
    moreFilters(),
  );
  return [
    heading(
      "Map",
      "Memories with similar meanings lie close together. It is a flat sketch, so distances are rough.",
    ),
    card(null, null, search),
    content,
  ];
}

function scale(values, size) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return (value) =>
    most === least ? size / 2 : MARGIN + ((value - least) / (most - least)) * (size - 2 * MARGIN);
}

/** Moves a dot that would hide another along a spiral, to the first free spot. */
function spreader() {
  const taken = [];
  return (x, y) => {
    for (let step = 0; ; step++) {
      const [radius, angle] = [3 * Math.sqrt(step), 2.4 * step];
      const spot = { cx: x + radius * Math.cos(angle), cy: y + radius * Math.sin(angle) };
      const free = taken.every(
        (other) => Math.hypot(other.cx - spot.cx, other.cy - spot.cy) >= LEAST_GAP,
      );
      if (free || step === MOST_STEPS) return (taken.push(spot), spot);
    }
  };
}

function mapView({ memories: points, total }, changed) {
  const [x, y] = [
    scale(
      points.map((one) => one.x),
      WIDTH,
    ),
    scale(
      points.map((one) => one.y),
      HEIGHT,
    ),
  ];
  const pointed = h(
    "div.part",
    h(
      "p.muted",
      "Point at a dot, or move between dots with the up and down keys. Choose one to open it.",
    ),
  );
  const ring = svg("circle", { class: "ring", r: 11, visibility: "hidden" });
  const place = spreader();
  const dots = points
    .toSorted((a, b) => a.x - b.x)
    .map((one, at) => {
      const centre = place(x(one.x), y(one.y));
      function show() {
        for (const [name, value] of Object.entries({ ...centre, visibility: "visible" }))
          ring.setAttribute(name, value);
        fill(
          pointed,
          h("p.quote", tokenText(one.text.slice(0, 400))),
          h("small", `${KINDS[one.kind]} · ${SOURCES[one.source]} · ${day(one.occurred_at)}`),
        );
      }
      const acts = {
        ...opener(() => showMemory(one, changed)),
        tabindex: at ? -1 : 0,
        onmouseenter: show,
        onfocus: show,
      };
      return svg("circle", {
        class: `colour-${colourOf(one.kind)}`,
        ...centre,
        r: 6,
        role: "button",
        "aria-label": one.text.slice(0, 120),
        ...acts,
      });
    });
  const kinds = Object.keys(KINDS).filter((kind) => points.some((one) => one.kind === kind));
  const title =
    total > points.length
      ? `The newest ${number(points.length)} of ${memories(total)}`
      : memories(total);
  const plot = svg(
    "svg",
    {
      class: "plot ground",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "group",
      "aria-label": "Map of memories",
    },
    svg("g", {}, dots),
    ring,
  );
  return h(
    "div.columns.aside",
    card(title, legend(kinds.map((kind) => [KINDS[kind], colourOf(kind)])), plot),
    card("Memory", null, pointed),
  );
}
