// Whose memories to look at, and which. The choice lasts from one memory page to the next.

import { Problem, may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { checkField, row, selectField, textField } from "../lib/forms.js";
import { KINDS, SCOPES, SOURCES } from "../lib/words.js";

const STATES = { archived: "Archived", conflict: "In conflict" };

export let chosen = {};

export const subjectField = () =>
  textField("Person's id", "subject", { value: chosen.subject, placeholder: "Nobody in particular" });

/** One person, or with the right to it everyone. The one rules out the other. */
export function whoseFields() {
  const subject = subjectField();
  if (!may("search_all")) return subject;
  const everyone = checkField("Everyone", "everyone", {
    checked: selection().all_subjects,
    onchange: () => (subject.control.value = ""),
  });
  subject.control.addEventListener("input", () => (everyone.control.checked = false));
  return [subject, everyone];
}

export function moreFilters(...extra) {
  const fields = [
    row(
      selectField("Kind", "kind", KINDS, { any: "Any", value: chosen.kind }),
      selectField("Scope", "scope", SCOPES, { any: "Any", value: chosen.scope }),
      selectField("Source", "source", SOURCES, { any: "Any", value: chosen.source }),
      selectField("State", "state", STATES, { any: "Active", value: chosen.state }),
      textField("Days old, at most", "age", { type: "number", min: 0, step: "any", value: chosen.age }),
    ),
    row(
      textField("Task", "task", { value: chosen.task }),
      textField("Metadata, as JSON", "metadata", { value: chosen.metadata, placeholder: '{"channel": "email"}' }),
      textField("As it stood at", "as_of", { type: "datetime-local", value: chosen.as_of }),
      extra,
    ),
  ];
  const inUse = ["kind", "scope", "source", "state", "age", "task", "metadata", "as_of"].some((name) => chosen[name]);
  return h("details", { open: inUse }, h("summary", "Filters"), h("div.part", fields));
}

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    throw new Problem(422, "Malformed input", 'Metadata must be JSON, such as `{"channel": "email"}`.');
  }
}

/** Keep a form's values, and give them as the fields of a search. */
export function selection(values = chosen) {
  const { subject, everyone, kind, scope, source, state, age, task, metadata, as_of: asOf } = values;
  const fields = {
    ...(subject || (!everyone && may("search")) ? { subject: subject ?? null } : { all_subjects: true }),
    kinds: kind && [kind],
    scopes: scope && [scope],
    sources: source && [source],
    state,
    task,
    max_age_days: age && Number(age),
    metadata: metadata && parsed(metadata),
    as_of: asOf && new Date(asOf).toISOString(),
  };
  chosen = values;
  return fields;
}

export const NONE_FOUND =
  "Enter a person's id, or use fewer filters. Without an id you see only what is about nobody, and always only what your roles and teams allow.";
