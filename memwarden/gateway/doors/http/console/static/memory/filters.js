// Whose memories to look at, and which. The choice lasts from one memory page to the next, and over a reload.

import { Problem, call, may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { checkField, row, selectField, textField } from "../lib/forms.js";
import { keep, kept } from "../lib/kept.js";
import { notice } from "../lib/ui.js";
import { KINDS, SCOPES, SOURCES, TOPICS } from "../lib/words.js";

const STATES = { archived: "Archived", conflict: "In conflict" };

const TOPIC_CHOICES = { any: "Any sensitive topic", ...TOPICS };

export let chosen = kept("memories") ?? {};

export const subjectField = () =>
  textField("Person's id", "subject", {
    value: chosen.subject,
    placeholder: "Nobody in particular",
  });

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
      selectField("Topic", "topic", TOPIC_CHOICES, { any: "No matter", value: chosen.topic }),
      textField("Days old, at most", "age", {
        type: "number",
        min: 0,
        step: "any",
        value: chosen.age,
      }),
    ),
    row(
      textField("Task", "task", { value: chosen.task }),
      textField("Metadata, as JSON", "metadata", {
        value: chosen.metadata,
        placeholder: '{"channel": "email"}',
      }),
      textField("As it stood at", "as_of", { type: "datetime-local", value: chosen.as_of }),
      extra,
    ),
  ];
  const names = [
    "kind",
    "scope",
    "source",
    "state",
    "topic",
    "age",
    "task",
    "metadata",
    "as_of",
    "rerank",
  ];
  const inUse = names.some((name) => chosen[name]);
  return h("details", { open: inUse }, h("summary", "Filters"), h("div.part", fields));
}

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    throw new Problem(
      422,
      "Malformed input",
      'Metadata must be JSON, such as `{"channel": "email"}`.',
    );
  }
}

/** Keep a form's values. Those that make no search are refused. */
export function choose(values) {
  selection(values);
  chosen = values;
  keep("memories", chosen);
}

/** The chosen values as the fields of a search. */
export function selection(values = chosen) {
  const {
    subject,
    everyone,
    kind,
    scope,
    source,
    state,
    topic,
    age,
    task,
    metadata,
    as_of: asOf,
  } = values;
  return {
    ...(subject || (!everyone && may("search"))
      ? { subject: subject ?? null }
      : { all_subjects: true }),
    kinds: kind && [kind],
    scopes: scope && [scope],
    sources: source && [source],
    state,
    categories: topic && (topic === "any" ? Object.keys(TOPICS) : [topic]),
    task,
    max_age_days: age && Number(age),
    metadata: metadata && parsed(metadata),
    as_of: asOf && new Date(asOf).toISOString(),
  };
}

/** A warning if nothing at all is about the chosen person. `found` may still hold memories about nobody. */
export async function strangerNotice(found) {
  const { subject } = chosen;
  if (!subject || found.some((memory) => memory.subjects.length)) return null;
  const any = await call("POST /v1/memories/list", { subject, only_subject: true, limit: 1 });
  if (any.memories.length) return null;
  return notice(
    "warn",
    h("strong", `No person with the id “${subject}” is known to you`),
    h(
      "p",
      "Check the id: letter case counts. Or no active memory about them is one that your roles and teams may see.",
    ),
    found.length > 0 && h("p", "What follows is about nobody in particular."),
  );
}

export const NONE_FOUND =
  "Enter a person's id, or use fewer filters. Without an id you see only what is about nobody, and always only what your roles and teams allow.";
