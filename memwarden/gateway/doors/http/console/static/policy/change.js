// Before a policy is applied: the rights that change, the real requests that would go differently, and the lines.

import { Problem, call, may, surely } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { checkField } from "../lib/forms.js";
import { badge, bullets, notice, prose, region, section, table, toast } from "../lib/ui.js";
import { OPERATIONS, count, number } from "../lib/words.js";
import { diffView } from "./diff.js";
import { lineDiff } from "./lines.js";
import { FILTERS, cellsInWords } from "./rules.js";

const REPLAY_DAYS = 30;

const memoryInWords = (memory) =>
  Object.values(FILTERS)
    .map(([name, labels]) => labels[memory[name]])
    .join(" · ");

function reachChanges({ principal, operation, gained, lost, count: requests }) {
  const lead = `${OPERATIONS[operation]} by ${principal.name}, in ${count(requests, "request")}, would`;
  return [
    gained.length > 0 && `${lead} also reach memories ${cellsInWords(gained)}.`,
    lost.length > 0 && `${lead} no longer reach memories ${cellsInWords(lost)}.`,
  ].filter(Boolean);
}

async function replayView(text) {
  if (!may("audit"))
    return h("p.muted", "Replaying past requests needs the right to read the audit log.");
  const replay = await call("POST /v1/policy/replay", {
    text,
    days: REPLAY_DAYS,
    only_this_change: true,
  });
  const columns = {
    "Would be": (one) => (one.allowed ? badge("Allowed", "warn") : badge("Denied", "bad")),
    Who: (one) => one.principal.name,
    What: (one) => [OPERATIONS[one.operation], one.memory && h("small", memoryInWords(one.memory))],
    Requests: (one) => number(one.count),
  };
  const summary = `Of ${count(replay.requests, "request")}, this change would deny ${number(replay.newly_denied)} that the policy in force allows, and allow ${number(replay.newly_allowed)} that it denies.`;
  const key = (one) => JSON.stringify([one.principal, one.operation, one.allowed]);
  const wholly = new Set(replay.differences.filter((one) => !one.memory).map(key));
  const rows = replay.differences.filter((one) => !one.memory || !wholly.has(key(one)));
  const filters = replay.filters.flatMap(reachChanges);
  return [
    h("p", summary),
    rows.length > 0 && table(columns, rows),
    filters.length > 0 && bullets(filters),
  ];
}

function warningsOf(plan, current, base) {
  const stranded = Object.entries(plan.keys_of_removed_roles).map(
    ([role, keys]) =>
      `The role ${role} is removed, but is still on ${count(keys, "working key")}. It will give no rights.`,
  );
  const overtaken = `${current.applied_by} applied version ${plan.base_version} while you were editing. Your draft would replace it, as shown below.`;
  return [
    base && base !== plan.base_version && notice("bad", overtaken),
    stranded.map((text) => notice("bad", text)),
    plan.diff.gains && notice("warn", "This change opens something up. Check each gain."),
    plan.warnings.length > 0 &&
      notice("warn", bullets(plan.warnings.map((one) => prose(`Line ${one.line}: ${one.cause}`)))),
  ];
}

async function apply(text, route, fields) {
  async function isInForce() {
    const policy = await call("GET /v1/policy");
    return policy.text === text && policy;
  }
  try {
    return await surely(() => call(route, fields), isInForce);
  } catch (error) {
    if (error.status !== 412) throw error;
    throw new Problem(
      412,
      "The policy has changed",
      "Another version was applied just now. Cancel, and review again.",
    );
  }
}

/**
 * Show what `route` would do with this text, and do it once confirmed. `base` is the version that was edited.
 * Gives true if the text is in force afterwards.
 */
export async function reviewChange(text, route, fields, base) {
  const plan = await call(route, { ...fields, dry_run: true });
  if (!plan.changed) {
    toast("That is the policy in force already.");
    return true;
  }
  const current = await call("GET /v1/policy", { version: plan.base_version });
  const lockOut =
    "I understand that no admin could change the policy again, except on the server itself";
  const body = [
    ...warningsOf(plan, current, base),
    section("Rights that change", diffView(plan.diff)),
    section(
      `The last ${REPLAY_DAYS} days, replayed`,
      region(() => replayView(text)),
    ),
    section("Lines that change", lineDiff(current.text, text)),
    plan.locks_out_admins && notice("bad", checkField(lockOut, "lock_out", { required: true })),
  ];
  async function run(values) {
    const confirmed = { base_version: plan.base_version, lock_out_admins: "lock_out" in values };
    const applied = await apply(text, route, { ...fields, ...confirmed });
    toast(`Version ${applied.version} is in force.`);
    dispatchEvent(new Event("rightschange"));
  }
  return ask({
    title: "Review the change",
    body,
    confirm: `Apply as version ${plan.base_version + 1}`,
    wide: true,
    run,
  });
}
