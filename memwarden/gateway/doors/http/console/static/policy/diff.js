// The differences between two policies, in words.

import { h } from "../lib/dom.js";
import { badge, table } from "../lib/ui.js";
import { BASES, OPERATIONS, TOPICS, count, listed, sentence } from "../lib/words.js";
import { AUDIT_LEVELS, cellsInWords, holderName } from "./rules.js";

const TONES = { gained: "warn", loosened: "warn", lost: "info", tightened: "info" };
const ACTIONS = {
  tokenize: "replaced by a placeholder",
  drop: "discarded",
  reject: "refused",
  keep: "left in the text",
  label: "stored with a label",
};
// For each setting, its value in words.
const SETTINGS = {
  retention_days: (days) =>
    days === null ? "kept without a limit" : `kept for ${count(days, "day")}`,
  audit_level: (level) => AUDIT_LEVELS[level],
  needs_justification: (needed) =>
    needed ? "allowed only with a reason" : "allowed without a reason",
  action: (action) => ACTIONS[action] ?? "not looked for",
  classification: (level) => `classified as ${level}`,
  lowest: (level) => (level === "public" ? "classified as the writer says" : `at least ${level}`),
  pattern: (pattern) =>
    pattern === null ? "found without a pattern" : `found by the pattern ${pattern}`,
  allow: (values) =>
    values.length ? `found except for ${listed(values)}` : "found without exceptions",
  basis: (basis) => {
    const name = basis ? ` (${BASES[basis].toLowerCase()})` : "";
    return `open ${basis === "consent" ? "once the person agrees" : "until the person objects"}${name}`;
  },
};

const settingChange = (key, change) =>
  `Was ${SETTINGS[key](change.old)}, now ${SETTINGS[key](change.new)}.`;

function whenInWords({ inside, outside, in_words: words }) {
  const parts = [
    ...inside.map((hours) => words[hours]),
    ...outside.map((hours) => `not ${words[hours]}`),
  ];
  return `When: ${parts.join(", and ")}.`;
}

function choicesInWords(choices) {
  const parts = Object.entries(choices).map(
    ([name, yes]) => `${yes ? "agreed to" : "refused"} “${name}”`,
  );
  return `Only for some people, such as one who has ${parts.length ? listed(parts) : "made no choice"}.`;
}

function rightChange(change) {
  const where = cellsInWords(change.cells);
  const limits = [
    change.obligation && settingChange(change.obligation, change),
    where && `For memories ${where}.`,
    change.when && whenInWords(change.when),
    change.choices && choicesInWords(change.choices),
  ];
  return [
    change.operations.map((name) => OPERATIONS[name]).join(", "),
    limits.map((text) => text && h("small", text)),
  ];
}

function topicChange(one) {
  const key = one.key === "classification" ? "lowest" : one.key;
  return [one.change, `Memories on ${TOPICS[one.type].toLowerCase()}`, settingChange(key, one)];
}

export function diffView(diff) {
  const settings = (changes, name) =>
    changes.map((one) => [one.change, name(one.type), settingChange(one.key, one)]);
  const rows = [
    ...diff.changes.map((one) => [
      one.change,
      one.who.map(holderName).join(", "),
      rightChange(one),
    ]),
    ...settings(diff.pii, (type) => `Data of type ${type}`),
    ...settings(diff.purposes, (name) => `The purpose “${name}”`),
    ...diff.sensitive.map(topicChange),
  ];
  const columns = {
    Change: ([change]) => badge(sentence(change), TONES[change]),
    For: ([, who]) => who,
    What: ([, , what]) => what,
  };
  return [
    table(columns, rows, { none: h("p.muted", "Nobody gains or loses a right.") }),
    diff.pii.length + diff.sensitive.length > 0 &&
      h("p.muted", "A change to personal data or to topics holds for what is written from now on."),
    diff.roles_added.length > 0 && h("p", `New roles: ${diff.roles_added.join(", ")}.`),
    diff.roles_removed.length > 0 && h("p", `Removed roles: ${diff.roles_removed.join(", ")}.`),
  ];
}
