// Which audit entries to look at.

import { Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { row, selectField, submit, textField } from "../lib/forms.js";
import { OPERATIONS } from "../lib/words.js";
import { OUTCOMES } from "./actions.js";

const DAY = 86_400_000;
const PERIODS = {
  1: "Last 24 hours",
  7: "Last 7 days",
  30: "Last 30 days",
  365: "Last year",
  all: "All time",
  dates: "Choose dates",
};

export function filterFields(values) {
  const period = selectField("Period", "days", PERIODS, { value: values.days });
  const dates = [
    textField("From", "from", { type: "date", value: values.from }),
    textField("To", "to", { type: "date", value: values.to }),
  ];
  function fitPeriod() {
    for (const field of dates)
      field.hidden = field.control.disabled = period.control.value !== "dates";
  }
  period.control.addEventListener("change", fitPeriod);
  fitPeriod();
  return h(
    "div.part",
    row(
      textField("Person's id", "subject", { value: values.subject, placeholder: "Whose data" }),
      textField("Agent or user", "agent_id", { value: values.agent_id, placeholder: "Who asked" }),
      textField("Id", "memory_id", {
        value: values.memory_id,
        placeholder: "Of a memory, key or erasure",
      }),
      textField("Entry number", "index", { value: values.index, type: "number", min: 0 }),
    ),
    row(
      selectField("Operation", "operation", OPERATIONS, { any: "Any", value: values.operation }),
      selectField("Decision", "outcome", OUTCOMES, { any: "Any", value: values.outcome }),
      period,
      dates,
      submit("Filter"),
    ),
  );
}

/** The start of a day in this browser's time zone, `later` days on. */
function midnight(date, later = 0) {
  const moment = new Date(`${date}T00:00`);
  moment.setDate(moment.getDate() + later);
  return moment.toISOString();
}

function periodOf({ days, from, to, index }) {
  if (days === "all" || index) return {}; // an entry's number says more than a period
  if (days !== "dates") return { since: new Date(Date.now() - days * DAY).toISOString() };
  if (from && to && from > to) throw new Problem(422, "", "“From” lies after “To”.");
  return { since: from && midnight(from), until: to && midnight(to, 1) };
}

function idOf(typed) {
  const id = typed?.toLowerCase();
  if (!id) return {};
  if (!/^[0-9a-f]{8,32}$/.test(id))
    throw new Problem(422, "", "An id has 8 to 32 characters, from 0 to 9 and a to f.");
  return { id_ending: id };
}

/** A form's values as the fields of a request. */
export function filtersOf(values) {
  const { subject, agent_id, index, operation, outcome } = values;
  return {
    subject,
    agent_id,
    index,
    operation,
    outcome,
    ...idOf(values.memory_id),
    ...periodOf(values),
  };
}
