// One audit entry, and why it was decided as it was.

import { call } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { go } from "../lib/navigation.js";
import { badge, button, facts, notice, prose, region, section, tokenText, toolbar } from "../lib/ui.js";
import { KINDS, exactly, number, sentence, shortId } from "../lib/words.js";
import { explanation } from "../policy/explanation.js";

const MOST_MEMORIES = 40;
const ACTIONS = {
  recall: "Search memories",
  remember: "Add a memory",
  remember_batch: "Add memories",
  get: "Open a memory",
  update: "Change a memory",
  forget: "Delete a memory",
  versions: "Read a memory's versions",
  graph: "Read the fact graph",
  register: "Register a person",
  erase: "Erase a person",
  export: "Export a person's data",
  get_erasure: "Open a receipt",
  whoami: "Check own rights",
  read_audit: "Read the audit log",
  audit_activity: "Read the audit chart",
};
const SETTLED_BY = {
  opa: "Your OPA server vetoed it, whatever the policy says.",
  scope: "The memory is another agent's or another team's. No rule can open it.",
  "subject-binding": "The credential is tied to one person, and this concerned someone else.",
  justification: "The policy allows this only with a reason, and none was given.",
  "built-in": "The gateway did this itself, or its operator did on the server. The policy does not limit them.",
  authenticated: "Anyone with a valid credential may do this.",
  credential: "The API key was revoked or had expired, so the policy was not asked.",
  refused: "The policy allowed it, but it could not be done.",
};

export const verdictOf = (entry) =>
  entry.policy_evaluation.allowed ? badge("Allowed", "good") : badge("Denied", "bad");

export function actionOf(entry) {
  if (entry.operation === "reveal") return "Reveal real values";
  return (ACTIONS[entry.action] ?? sentence(entry.action)) + (entry.facts.dry_run ? " (preview)" : "");
}

export function showEntry(entry) {
  const { allowed, denied_reason: reason, policy_id: rule, policy_version: version } = entry.policy_evaluation;
  const ids = entry.memory_ids;
  const why = region(async () => {
    const told = await call("GET /v1/audit/{index}/explain", { index: entry.index });
    return told.decided_by in SETTLED_BY
      ? h("p", SETTLED_BY[told.decided_by])
      : told.checks.filter((check) => allowed || !check.allowed).map(explanation);
  });
  panel(
    `Entry ${number(entry.index)}`,
    !allowed && notice("bad", h("strong", "Denied"), h("p", prose(reason ?? ""))),
    facts({
      Time: exactly(entry.timestamp),
      Who: entry.agent_id,
      Roles: entry.roles.join(", "),
      Did: actionOf(entry),
      "Right used": sentence(entry.operation),
      Decision: [verdictOf(entry), " by ", h("code", rule), `, policy version ${version}`],
      "Kind of memory": KINDS[entry.memory_type],
      Results: number(entry.result_count),
      Question: entry.query && tokenText(entry.query),
      "Reason given": entry.access_justification && tokenText(entry.access_justification),
    }),
    section(allowed ? "Why it was allowed" : "Why it was denied", why),
    entry.content &&
      section(
        "What was returned or written",
        Object.values(entry.content).map((text) => h("p.quote", tokenText(text))),
      ),
    ids.length > 0 &&
      section(
        "Memories",
        toolbar(
          ids
            .slice(0, MOST_MEMORIES)
            .map((id) => button(h("code", shortId(id)), () => go("audit/log", { memory_id: id }), "small")),
        ),
        h(
          "small",
          "Choose one to see every access to it.",
          ids.length > MOST_MEMORIES && ` ${number(ids.length - MOST_MEMORIES)} more are in the full entry.`,
        ),
      ),
    h("details", h("summary", "The full entry"), h("pre", JSON.stringify(entry, null, 2))),
  );
}
