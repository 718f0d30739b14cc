// A policy's decision in words: the rules that decided, and those that came closest.

import { h } from "../lib/dom.js";
import { badge, bullets, prose } from "../lib/ui.js";
import { CLASSIFICATIONS, KINDS, OPERATIONS, SCOPES, SOURCES, count } from "../lib/words.js";

const FILTERS = {
  scopes: ["scope", SCOPES],
  classifications: ["classification", CLASSIFICATIONS],
  kinds: ["kind", KINDS],
  sources: ["source", SOURCES],
};

/** Groups of memories, each written like the filters of a rule. A filter that lets everything pass is left out. */
export function cellsInWords(groups) {
  const narrowing = (group) =>
    Object.entries(FILTERS).filter(([key, [, all]]) => group[key].length < Object.keys(all).length);
  return groups
    .map((group) =>
      narrowing(group)
        .map(([key, [name]]) => `${name} ${group[key].join(" or ")}`)
        .join(", "),
    )
    .filter(Boolean)
    .join("; and ");
}

function outcomeView(outcome) {
  const duties = [
    outcome.needs_justification && "needs a reason",
    outcome.retention_days && `kept for ${count(outcome.retention_days, "day")}`,
    outcome.audit_level !== "access" && `audit level ${outcome.audit_level}`,
  ].filter(Boolean);
  const where = cellsInWords(outcome.cells);
  return h(
    "div.quote",
    outcome.allowed ? badge("Allowed", "good") : badge("Denied", "bad"),
    " ",
    outcome.line ? ["by the rule ", h("code", outcome.rule), ` on line ${outcome.line}`] : "because no rule allows it",
    outcome.allowed && duties.length > 0 && `: ${duties.join(", ")}`,
    where && h("small", `For ${where}.`),
  );
}

function missView({ rule, line, only_for: needs }) {
  const limits = Object.entries(needs).map(
    ([key, values]) => `${key === "who" ? "" : `${key.replace("_", " ")} `}${values.join(", ")}`,
  );
  return [h("code", rule), ` on line ${line} is only for ${limits.join("; and ")}.`];
}

export function explanation(report) {
  const { name, roles } = report.principal;
  const who = [name, roles.length ? `${roles.length === 1 ? "role" : "roles"} ${roles.join(", ")}` : "no role"]
    .filter(Boolean)
    .join(" with ");
  return h(
    "div.part",
    h("p", h("strong", OPERATIONS[report.operation]), ` is ${report.verdict} for ${who}.`),
    report.unknown_roles.length > 0 &&
      h("p.muted", prose(`The policy does not know these roles: ${report.unknown_roles.join(", ")}.`)),
    report.outcomes.map(outcomeView),
    report.nearest_misses.length > 0 && [
      h("p.muted", "The rules that came closest:"),
      bullets(report.nearest_misses.map(missView)),
    ],
  );
}
