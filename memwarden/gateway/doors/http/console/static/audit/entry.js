// One audit entry, and why it was decided as it was.

import { call } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { go } from "../lib/navigation.js";
import {
  button,
  facts,
  muted,
  notice,
  prose,
  region,
  section,
  tokenText,
  toolbar,
} from "../lib/ui.js";
import { KINDS, OPERATIONS, count, exactly, number, plainly, shortId } from "../lib/words.js";
import { explanation } from "../policy/explanation.js";
import { OUTCOMES, actionOf, verdictOf } from "./actions.js";

const MOST_MEMORIES = 40;
const SETTLED_BY = {
  opa: "Your OPA server vetoed it, whatever the policy says.",
  scope:
    "It concerned what is another agent's, another team's or the whole installation's. No rule can open that.",
  "subject-binding": "The credential is tied to one person, and this concerned someone else.",
  justification: "The policy allows this only with a reason, and none was given.",
  "built-in":
    "The gateway did this itself, or its operator did on the server. The policy does not limit them.",
  authenticated: "Anyone with a valid credential may do this.",
  credential: "The API key was revoked or had expired, so the policy was not asked.",
  refused: "The policy refuses a memory with such personal data, or on such a topic.",
};
const DETAILS = {
  shredded: "Question and reason were shredded",
  hidden: "Your roles do not show the question or reason",
};

/** Whose data an entry concerns. Without the right to see who, only how many. */
export function peopleOf({ people, subjects }, most = Infinity) {
  if (!subjects.length) return null;
  if (!people || people.length > most) return count(subjects.length, "person", "people");
  return people.map((id) => id ?? "An erased person").join(", ");
}

export const denialOf = (entry) =>
  plainly(entry.policy_evaluation.denied_reason?.replace("`justification`", "reason") ?? "");

/** Why an entry shows no question and no reason, if it had one. */
export function missingDetail(entry) {
  if (entry.detail === "none" && entry.facts.justified)
    return "A reason was given, and the policy did not keep it";
  return DETAILS[entry.detail];
}

async function whyView(entry) {
  if (entry.outcome === "failed")
    return h("p", "The policy did not deny it. It failed for the reason above.");
  const told = await call("GET /v1/audit/{index}/explain", { index: entry.index });
  if (told.decided_by in SETTLED_BY) return h("p", SETTLED_BY[told.decided_by]);
  return told.checks.filter((check) => told.allowed || !check.allowed).map(explanation);
}

function memoriesView(ids) {
  function follow(id) {
    history.pushState(null, ""); // a step of its own, so that Back returns to these filters
    go("audit/log", { memory_id: id });
  }
  const link = (id) => button(h("code", shortId(id)), () => follow(id), "small");
  const more =
    ids.length > MOST_MEMORIES &&
    ` ${number(ids.length - MOST_MEMORIES)} more are in the full entry.`;
  return section(
    "Memories",
    toolbar(ids.slice(0, MOST_MEMORIES).map(link)),
    h("small", "Choose one to see every access to it.", more),
  );
}

export function showEntry(entry) {
  const { outcome, detail, people, ...logged } = entry;
  const missing = missingDetail(entry);
  const why = {
    allowed: "Why it was allowed",
    denied: "Why it was denied",
    failed: "Why it was not done",
  }[outcome];
  const said = (text) => h("p.quote", tokenText(text));
  panel(
    `Entry ${entry.index}`,
    outcome !== "allowed" &&
      notice(
        outcome === "denied" ? "bad" : "warn",
        h("strong", OUTCOMES[outcome]),
        h("p", prose(denialOf(entry))),
      ),
    facts({
      Time: exactly(entry.timestamp),
      Who: entry.agent_id,
      Roles: entry.roles.join(", "),
      Did: actionOf(entry),
      "Whose data": peopleOf(entry),
      "Right used": OPERATIONS[entry.operation],
      Decision: [
        verdictOf(entry),
        ` under version ${entry.policy_evaluation.policy_version} of the policy`,
      ],
      "Kind of memory": KINDS[entry.memory_type],
      Results: number(entry.result_count),
      Question: entry.query && tokenText(entry.query),
      "Reason given": entry.access_justification
        ? tokenText(entry.access_justification)
        : missing && muted(missing),
    }),
    section(
      why,
      region(() => whyView(entry)),
    ),
    entry.content &&
      section("What was returned or written", Object.values(entry.content).map(said)),
    entry.memory_ids.length > 0 && memoriesView(entry.memory_ids),
    h("details", h("summary", "The full entry"), h("pre", JSON.stringify(logged, null, 2))),
  );
}
