// Browse and search memories.

import { call, may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { checkField, form, row, selectField, submit, textField } from "../lib/forms.js";
import { keepHere, keptHere } from "../lib/kept.js";
import { badge, button, card, empty, heading, paged, table, tokenText } from "../lib/ui.js";
import { CLASSIFICATIONS, KINDS, SCOPES, SOURCES, TOPICS, day, moment } from "../lib/words.js";
import { addMemory } from "./add.js";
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
import { meter, points, traceLegend } from "./trace.js";

const PAGE = 25;
const RANKINGS = {
  relevance: "Best match",
  blended: "Also recency and use",
  rrf: "Meaning and words equally",
};

const marksOf = (memory) => [
  memory.pinned && badge("Pinned", "info"),
  memory.state === "archived" && badge("Archived"),
  memory.conflicts_with && badge("In conflict", "bad"),
  ...memory.categories.map((topic) => badge(TOPICS[topic], "warn")),
];
const COLUMNS = {
  Memory: (one) => [
    h(
      "span.clamp",
      marksOf(one).map((mark) => mark && [mark, " "]),
      tokenText(one.text),
    ),
    h("small", `${KINDS[one.kind]} · ${SOURCES[one.source]} · ${one.owner}`),
  ],
  About: (one) =>
    one.subjects.length > 1 ? `${one.subjects.length} people` : (one.subjects[0] ?? "Nobody"),
  Access: (one) => [SCOPES[one.scope], h("small", CLASSIFICATIONS[one.classification])],
  Date: (one) => h("span.nowrap", day(one.occurred_at)),
};

const titled = (title) =>
  chosen.as_of ? `${title}, as they stood on ${moment(chosen.as_of)}` : title;

async function listView(cursor, options) {
  const page = await call("POST /v1/memories/list", {
    ...selection(),
    cursor,
    order: "occurred",
    limit: PAGE,
  });
  const listing = card(titled("Oldest first"), null, table(COLUMNS, page.memories, options));
  return [[await strangerNotice(page.memories), listing], page.next_cursor];
}

async function resultsView(options) {
  const { query, ranking, rerank } = chosen;
  const fields = {
    ...selection(),
    query,
    ranking,
    rerank: Boolean(rerank),
    trace: true,
    limit: PAGE,
  };
  const { results } = await call("POST /v1/search", fields);
  const columns = { ...COLUMNS, Points: (one) => [points(one.score), meter(one.trace)] };
  const matches = card(
    titled("Best matches"),
    traceLegend(results),
    table(columns, results, options),
  );
  return [[await strangerNotice(results), matches]];
}

export default function browsePage() {
  const left = keptHere();
  function load(cursor, cursors) {
    if (cursor || keptHere()) keepHere({ chosen, cursors });
    const options = {
      open: (one) => showMemory(one, list.reload),
      none: empty("No memories match", NONE_FOUND),
    };
    return chosen.query ? resultsView(options) : listView(cursor, options);
  }
  const isAsLeft = JSON.stringify(left?.chosen) === JSON.stringify(chosen);
  const list = paged(load, undefined, isAsLeft ? left.cursors : undefined);
  const search = form(
    (values) => (choose(values), list.restart()),
    row(
      whoseFields(),
      textField("Question", "query", {
        wide: true,
        value: chosen.query,
        placeholder: "Leave empty to browse",
      }),
      submit("Search"),
    ),
    moreFilters(
      selectField("Rank by", "ranking", RANKINGS, { value: chosen.ranking }),
      checkField("Read the best again, more closely", "rerank", {
        checked: Boolean(chosen.rerank),
      }),
    ),
  );
  async function add() {
    const memory = await addMemory();
    await list.reload(); // also after a cancel: a try whose answer was lost may have stored it
    if (memory?.text) showMemory(memory, list.reload);
  }
  return [
    heading(
      "Memories",
      "What an agent with your rights would recall. Personal data appears as placeholders.",
      may("write") && button("Add a memory", add, "primary"),
    ),
    card(null, null, search),
    list,
  ];
}
