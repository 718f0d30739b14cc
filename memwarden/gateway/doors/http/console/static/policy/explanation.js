// A policy's decision in words: the rules that decided, and those that came closest.

import { h } from "../lib/dom.js";
import { badge, bullets } from "../lib/ui.js";
import { DOING, OPERATIONS, either, listed } from "../lib/words.js";
import { FILTERS, cellsInWords, dutiesInWords, filterInWords } from "./rules.js";

const CLOSED = "purpose.";

function causeOf({ rule, line, hours }) {
  if (line)
    return ["by the rule ", h("code", rule), ` on line ${line}`, hours && `, which holds ${hours}`];
  if (rule.startsWith(CLOSED))
    return `because the purpose “${rule.slice(CLOSED.length)}” is closed for this person`;
  return "because no rule allows it";
}

function outcomeView(outcome) {
  const duties = dutiesInWords(outcome);
  const where = cellsInWords(outcome.cells);
  return h(
    "div.quote",
    outcome.allowed ? badge("Allowed", "good") : badge("Denied", "bad"),
    " ",
    causeOf(outcome),
    outcome.allowed && duties.length > 0 && `: ${duties.join(", ")}`,
    where && h("small", `For memories ${where}.`),
  );
}

function missView({ rule, line, only_for: needs, hours }) {
  function limit([key, values]) {
    if (key in FILTERS) return `for memories whose ${filterInWords(key, values)}`;
    if (key === "access_hours") return hours;
    if (key === "tenants") return `in tenant ${either(values)}`;
    if (key === "operations")
      return `a right to ${listed(values.map((operation) => DOING[operation]))}`;
    return `for ${either(values)}`;
  }
  return [
    h("code", rule),
    ` on line ${line} is only ${Object.entries(needs).map(limit).join("; and only ")}.`,
  ];
}

export function explanation(report) {
  const { name, roles, tenant } = report.principal;
  const held = roles.length
    ? `${roles.length === 1 ? "role" : "roles"} ${roles.join(", ")}`
    : "no role";
  const who = `${name || "someone"} with ${held}${tenant ? ` in tenant ${tenant}` : ""}`;
  return h(
    "div.part",
    h("p", h("strong", OPERATIONS[report.operation]), ` is ${report.verdict} for ${who}.`),
    report.unknown_roles.length > 0 &&
      h("p.flag", `The policy does not know these roles: ${report.unknown_roles.join(", ")}.`),
    report.outcomes.map(outcomeView),
    report.nearest_misses.length > 0 && [
      h("p.muted", "The rules that came closest:"),
      bullets(report.nearest_misses.map(missView)),
    ],
  );
}
