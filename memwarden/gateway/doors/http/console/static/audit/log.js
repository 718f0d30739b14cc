// The audit log: filters, a chart and the entries.

import { call } from "../lib/api.js";
import { h, save } from "../lib/dom.js";
import { form, row, selectField, submit, textField } from "../lib/forms.js";
import { button, card, empty, heading, muted, paged, region, table, tokenText } from "../lib/ui.js";
import { OPERATIONS, moment, number } from "../lib/words.js";
import { activityChart } from "./chart.js";
import { actionOf, showEntry, verdictOf } from "./entry.js";

const HOUR = 3600;
const DAY = 24 * HOUR;
const PERIODS = { 1: "Last 24 hours", 7: "Last 7 days", 30: "Last 30 days", 365: "Last year", all: "All time" };
const BAR_SECONDS = { 1: HOUR, 7: 6 * HOUR, 30: DAY, 365: 7 * DAY, all: DAY };
const COLUMNS = {
  Time: (one) => h("span.nowrap", moment(one.timestamp)),
  Who: (one) => one.agent_id,
  Did: actionOf,
  Results: (one) => number(one.result_count),
  Decision: verdictOf,
  "Reason or question": (one) =>
    h(
      "span.clamp",
      tokenText(
        one.policy_evaluation.denied_reason?.replaceAll("`", "") ?? one.access_justification ?? one.query ?? "",
      ),
    ),
};

export default function logPage(given) {
  let period = given.subject || given.memory_id ? "all" : "30";
  let filters = { ...given, since: sinceFor(period) };
  const chart = region(async () => {
    const { periods } = await call("GET /v1/audit/activity", { ...filters, period_seconds: BAR_SECONDS[period] });
    return periods.length > 0 && activityChart(periods, BAR_SECONDS[period], filters.since);
  });
  const list = paged(async (cursor) => {
    const page = await call("GET /v1/audit", { ...filters, limit: 25, cursor });
    const none = empty(
      "No entries match",
      "Try a longer period or fewer filters. An erased person can no longer be found by their id.",
    );
    return [table(COLUMNS, page.entries, { open: showEntry, none }), page.next_cursor];
  });
  function apply({ days, ...rest }) {
    [period, filters] = [days, { ...rest, since: sinceFor(days) }];
    return Promise.all([chart.reload(), list.restart()]);
  }
  const fields = row(
    textField("Person's id", "subject", { value: given.subject, placeholder: "Whose data" }),
    textField("Agent or user", "agent_id", { placeholder: "Who asked" }),
    textField("Memory id", "memory_id", { value: given.memory_id }),
    selectField("Operation", "operation", OPERATIONS, { any: "Any" }),
    selectField("Decision", "allowed", { true: "Allowed", false: "Denied" }, { any: "Any" }),
    selectField("Period", "days", PERIODS, { value: period }),
    submit("Filter"),
  );
  const download = button("Download CSV", async () =>
    save("audit.csv", await call("GET /v1/audit/export", { ...filters, format: "csv" })),
  );
  return [
    heading("Activity", "Every access, allowed or denied. Enter a person's id to see who read their data.", download),
    card(null, null, form(apply, fields)),
    chart,
    card("Entries", muted("Newest first"), list),
  ];
}

function sinceFor(period) {
  return period === "all" ? undefined : new Date(Date.now() - period * DAY * 1000).toISOString();
}
