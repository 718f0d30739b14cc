// A policy's rules, purposes and sensitive topics, in words.

import { h } from "../lib/dom.js";
import { badge, button, muted, table } from "../lib/ui.js";
import {
  BASES,
  CLASSIFICATIONS,
  DOING,
  KINDS,
  SCOPES,
  SOURCES,
  TOPICS,
  count,
  either,
  listed,
} from "../lib/words.js";

export const FILTERS = {
  scopes: ["scope", SCOPES],
  classifications: ["classification", CLASSIFICATIONS],
  kinds: ["kind", KINDS],
  sources: ["source", SOURCES],
};
export const AUDIT_LEVELS = {
  none: "logged without its question or reason",
  access: "logged with its question and reason",
  content: "logged with the memories' text",
};

export function filterInWords(key, values) {
  const [name, labels] = FILTERS[key];
  return `${name} is ${either(values.map((value) => labels[value].toLowerCase()))}`;
}

/** Groups of memories, each written like the filters of a rule. A filter that lets everything pass is left out. */
export function cellsInWords(groups) {
  function groupInWords(group) {
    const narrowing = Object.keys(FILTERS).filter(
      (key) => group[key].length < Object.keys(FILTERS[key][1]).length,
    );
    return narrowing.map((key) => filterInWords(key, group[key])).join(", and the ");
  }
  const parts = groups.map(groupInWords).filter(Boolean);
  return parts.length ? `where the ${parts.join("; or where the ")}` : "";
}

/** What a rule or a decision demands of a request. */
export function dutiesInWords(rule) {
  return [
    rule.needs_justification && "needs a reason",
    rule.retention_days && `what is written is kept for ${count(rule.retention_days, "day")}`,
    rule.audit_level !== "access" && AUDIT_LEVELS[rule.audit_level],
  ].filter(Boolean);
}

export function holderName({ roles, agent, tenant }) {
  const name = [agent && `agent ${agent}`, ...roles].filter(Boolean).join(" + ") || "Everyone";
  return tenant ? `${name} in tenant ${tenant}` : name;
}

function whoOf(rule) {
  const roles = rule.roles.map((role) => (role === "*" ? "Everyone" : role));
  const names = [...roles, ...rule.agents.map((agent) => `agent ${agent}`)];
  return [
    names.join(", "),
    rule.tenants.length > 0 && h("small", `In tenant ${either(rule.tenants)}`),
  ];
}

function whatOf(rule) {
  const where = cellsInWords([rule.memory]);
  const only = rule.effect === "allow" ? "Only" : "This ban holds only";
  const limits = [
    where && `${only} ${where}.`,
    rule.hours && `${only} ${rule.hours}.`,
    rule.purpose && `${only} where the purpose “${rule.purpose}” is open for the person.`,
    ...dutiesInWords(rule).map((duty) => `${duty[0].toUpperCase()}${duty.slice(1)}.`),
  ];
  return [
    rule.effect === "allow" ? badge("May", "good") : badge("May not", "bad"),
    ` ${listed(rule.operations.map((operation) => DOING[operation]))}`,
    limits.map((limit) => limit && h("small", limit)),
  ];
}

/** With `goTo`, a rule's name leads to its line. */
export function rulesView(rules, goTo) {
  const columns = {
    Who: whoOf,
    What: whatOf,
    Rule: (rule) => [
      goTo ? button(rule.id, () => goTo(rule.line), "link") : rule.id,
      h("small", `Line ${rule.line}`),
    ],
  };
  return table(columns, rules, { none: muted("No rule, so everything is denied.") });
}

export function purposesView({ purposes, rules }) {
  function usedBy(name) {
    if (name === "memory") return "Every memory but working notes";
    const ids = rules.filter((rule) => rule.purpose === name).map((rule) => rule.id);
    return ids.length ? ids.join(", ") : muted("No rule");
  }
  const columns = {
    Purpose: ([name, { description }]) => [
      name === "memory" ? "Being remembered" : name,
      description && h("small", description),
    ],
    Open: ([, { basis }]) => [
      basis === "consent" ? "Once the person agrees" : "Until the person objects",
      basis && h("small", `Legal basis: ${BASES[basis].toLowerCase()}`),
    ],
    Covers: ([name]) => usedBy(name),
  };
  return table(columns, Object.entries(purposes));
}

export function topicsView({ sensitive }) {
  function treatment(rule) {
    if (rule?.action === "reject") return "Refused";
    if (!rule || rule.classification === "public") return "Only labelled";
    return `Stored as at least ${rule.classification}`;
  }
  const groups = Map.groupBy(Object.keys(TOPICS), (topic) => treatment(sensitive[topic]));
  const columns = {
    "A memory on": ([, topics]) => topics.map((topic) => TOPICS[topic]).join(", "),
    Is: ([words]) => words,
  };
  return table(columns, [...groups]);
}
