// Browse and search memories.

import { call, may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { checkField, form, row, selectField, submit, textField } from "../lib/forms.js";
import { badge, button, card, empty, heading, legend, paged, table, tokenText } from "../lib/ui.js";
import { CLASSIFICATIONS, KINDS, SCOPES, SOURCES, day, sentence } from "../lib/words.js";
import { addMemory } from "./add.js";
import { showMemory } from "./detail.js";
import { NONE_FOUND, chosen, moreFilters, selection, whoseFields } from "./filters.js";
import { meter } from "./trace.js";

const RANKINGS = { relevance: "Relevance", blended: "Also recency and use", rrf: "Rank fusion" };
const COLUMNS = {
  Memory: (one) => [
    h("span.clamp", one.pinned && [badge("Pinned", "info"), " "], tokenText(one.text)),
    h("small", `${SOURCES[one.source]} · ${one.owner}`),
  ],
  About: (one) =>
    h("span.nowrap", one.subjects.length > 1 ? `${one.subjects.length} people` : (one.subjects[0] ?? "Nobody")),
  Kind: (one) => KINDS[one.kind],
  Access: (one) => [SCOPES[one.scope], h("small", CLASSIFICATIONS[one.classification])],
  Date: (one) => h("span.nowrap", day(one.occurred_at)),
};

export default function browsePage() {
  const list = paged(async (cursor) => {
    const options = { open: (one) => showMemory(one, list.reload), none: empty("No memories match", NONE_FOUND) };
    const { query, ranking, rerank } = chosen;
    if (!query) {
      const page = await call("POST /v1/memories/list", { ...selection(), cursor, limit: 25 });
      return [card("Oldest first", null, table(COLUMNS, page.memories, options)), page.next_cursor];
    }
    const { results } = await call("POST /v1/search", {
      ...selection(),
      query,
      ranking,
      rerank: Boolean(rerank),
      trace: true,
      limit: 25,
    });
    const signals = [...new Set(results.flatMap((one) => Object.keys(one.trace)))];
    const columns = { ...COLUMNS, Score: (one) => [one.score.toFixed(2), meter(one.trace)] };
    return [
      card(
        "Best matches",
        legend(signals.map((name, at) => [sentence(name), at % 6])),
        table(columns, results, options),
      ),
    ];
  });
  const search = form(
    (values) => (selection(values), list.restart()),
    row(
      whoseFields(),
      textField("Question", "query", { wide: true, value: chosen.query, placeholder: "Leave empty to browse" }),
      submit("Search"),
    ),
    moreFilters(
      selectField("Rank by", "ranking", RANKINGS, { value: chosen.ranking }),
      checkField("Rerank", "rerank", { checked: Boolean(chosen.rerank) }),
    ),
  );
  async function add() {
    const memory = await addMemory(chosen.subject);
    if (memory) await list.reload();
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
