// The first page: what needs the signed-in person today.

import { may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bullets, button, card, empty, heading, problem, region } from "../lib/ui.js";
import { moment } from "../lib/words.js";
import { CHECKS } from "./checks.js";
import { connectCard } from "./connect.js";

export default function todayPage() {
  const checks = CHECKS.filter((check) => may(...check.needs) && (check.applies?.() ?? true));
  const connects = may("write", "search", "search_all");
  const findings = checks.length > 0 && region(() => findingsView(checks, () => findings.reload()));
  const nothing = empty("Nothing here for you", "The menu has the pages that your roles cover.");
  const again = findings && button("Check again", findings.reload);
  return [
    heading("Today", findings ? "What needs you now." : "Where to start.", again),
    findings,
    connects && connectCard(),
    !findings && !connects && card(null, null, nothing),
  ];
}

/** A check that failed is shown as failed, and never as in order. */
async function findingsView(checks, changed) {
  const results = await Promise.allSettled(checks.map((check) => check.run(changed)));
  const cards = [];
  const inOrder = [];
  for (const [at, { value, reason }] of results.entries()) {
    const { title } = checks[at];
    if (reason) cards.push(card(title, null, problem(reason, changed)));
    else if (typeof value === "string") inOrder.push(value);
    else if (value) cards.push(card(title, value.actions, value.content));
  }
  const title = cards.length > 0 ? "In order" : "Nothing in these checks needs you";
  return [
    cards,
    inOrder.length > 0 && card(title, null, h("div.in-order", bullets(inOrder))),
    h("small", `Checked on ${moment(Date.now())}.`),
  ];
}
