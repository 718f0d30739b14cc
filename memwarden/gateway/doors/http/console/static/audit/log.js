// The audit log: filters, a chart and the entries.

import { call } from "../lib/api.js";
import { fill, h, save } from "../lib/dom.js";
import { form, valuesOf } from "../lib/forms.js";
import { keepHere, keptHere } from "../lib/kept.js";
import { go } from "../lib/navigation.js";
import { button, card, empty, heading, muted, paged, region, table, tokenText } from "../lib/ui.js";
import { count, moment } from "../lib/words.js";
import { actionOf, verdictOf } from "./actions.js";
import { activityChart, barSeconds } from "./chart.js";
import { denialOf, missingDetail, peopleOf, showEntry } from "./entry.js";
import { filterFields, filtersOf } from "./filters.js";

function remarkOf(entry) {
  const said = denialOf(entry).replaceAll("`", "") || entry.access_justification || entry.query;
  if (said) return h("span.clamp", tokenText(said));
  return entry.detail === "shredded" && muted(missingDetail(entry));
}

const COLUMNS = {
  Time: (one) => [moment(one.timestamp), h("small.nowrap", `Entry ${one.index}`)],
  Who: (one) => one.agent_id,
  Did: (one) => [
    actionOf(one),
    one.result_count > 0 && h("small", count(one.result_count, "result")),
  ],
  "Whose data": (one) => peopleOf(one, 2),
  Decision: verdictOf,
  "Reason or question": remarkOf,
};
const NONE =
  "Try a longer period or fewer filters. An erased person can no longer be found by their id.";

// Between two steps on this page the URL stays the same, so the shell would not notice.
let shownFields = null;
addEventListener(
  "popstate",
  () => shownFields?.isConnected && location.hash === "#/audit/log" && go("audit/log"),
);

/** What another page has handed over, or else how this one was left. */
function stateAtStart(given) {
  if (!Object.keys(given).length) return keptHere() ?? { values: { days: "30" } };
  const { allowed, ...values } = given;
  if (allowed !== undefined) values.outcome = String(allowed) === "true" ? "allowed" : "denied";
  return { values: { days: "all", ...values } };
}

export default function logPage(given) {
  const state = stateAtStart(given);
  let filters = filtersOf(state.values);
  const chart = region(async () => {
    const shown = filters;
    const seconds = barSeconds(shown);
    const activity = await call("GET /v1/audit/activity", {
      ...shown,
      period_seconds: seconds,
      failures: true,
    });
    return activity.periods.length > 0 && activityChart(activity, shown);
  });
  async function entries(cursor, cursors) {
    keepHere({ ...state, cursors });
    const page = await call("GET /v1/audit", { ...filters, limit: 25, cursor, described: true });
    const none = page.next_cursor
      ? empty("None among these entries", "The log is long. Choose Next to look further back.")
      : empty("No entries match", NONE);
    return [table(COLUMNS, page.entries, { open: showEntry, none }), page.next_cursor];
  }
  const list = paged(entries, undefined, state.cursors);
  function apply(values) {
    filters = filtersOf(values);
    state.values = values;
    return Promise.all([chart.reload(), list.restart()]);
  }
  const fields = form(apply, filterFields(state.values));
  shownFields = fields;
  /** The file and the page both follow the filters as they stand on the screen. */
  async function download() {
    if (!fields.reportValidity()) return;
    fill(fields.failure);
    await apply(valuesOf(fields));
    save("audit.csv", await call("GET /v1/audit/export", { ...filters, format: "csv" }));
  }
  const intro = "Every access, allowed or denied. Enter a person's id to see who read their data.";
  return [
    heading("Activity", intro, button("Download CSV", download)),
    card(null, null, fields),
    chart,
    card("Entries", muted("Newest first, in your time zone"), list),
  ];
}
