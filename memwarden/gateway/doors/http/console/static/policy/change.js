// Before a policy is applied: the rights that change, the real requests that would go differently, and the lines.

import { call, may } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { checkField } from "../lib/forms.js";
import { badge, bullets, notice, prose, region, section, table, toast } from "../lib/ui.js";
import { OPERATIONS, count, number, sentence } from "../lib/words.js";
import { cellsInWords } from "./explanation.js";
import { lineDiff } from "./lines.js";

const TONES = { gained: "warn", loosened: "warn", lost: "info", tightened: "info" };
const REPLAY_DAYS = 30;

export const holderName = ({ roles, agent }) =>
  [agent && `agent ${agent}`, ...roles].filter(Boolean).join(" + ") || "Everyone";
const shown = (value) => (value === null ? "none" : String(value));

export function diffView(diff) {
  const what = (one) => [
    one.operations.map((name) => OPERATIONS[name]).join(", "),
    one.obligation && `: ${one.obligation.replaceAll("_", " ")} from ${shown(one.old)} to ${shown(one.new)}`,
    h("small", cellsInWords(one.cells)),
    one.when &&
      h(
        "small",
        [
          ...one.when.inside.map((hours) => `during ${hours}`),
          ...one.when.outside.map((hours) => `outside ${hours}`),
        ].join(", "),
      ),
  ];
  const rows = [
    ...diff.changes.map((one) => [one.change, one.who.map(holderName).join(", "), what(one)]),
    ...diff.pii.map((one) => [
      one.change,
      `Data of type ${one.type}`,
      `${sentence(one.key)} from ${shown(one.old)} to ${shown(one.new)}`,
    ]),
  ];
  const columns = {
    Change: ([change]) => badge(sentence(change), TONES[change]),
    For: (one) => one[1],
    What: (one) => one[2],
  };
  return [
    table(columns, rows, { none: h("p.muted", "Nobody gains or loses a right.") }),
    diff.roles_added.length > 0 && h("p", `New roles: ${diff.roles_added.join(", ")}.`),
    diff.roles_removed.length > 0 && h("p", `Removed roles: ${diff.roles_removed.join(", ")}.`),
  ];
}

async function replayView(text) {
  if (!may("audit")) return h("p.muted", "Replaying past requests needs the right to read the audit log.");
  const replay = await call("POST /v1/policy/replay", { text, days: REPLAY_DAYS });
  const columns = {
    "Would be": (one) => (one.allowed ? badge("Allowed", "warn") : badge("Denied", "bad")),
    Who: (one) => one.principal.name,
    What: (one) => [OPERATIONS[one.operation], one.memory && h("small", Object.values(one.memory).join(", "))],
    Requests: (one) => number(one.count),
  };
  const summary = `Of ${count(replay.requests, "request")}, ${number(replay.newly_denied)} that were allowed would be denied, and ${number(replay.newly_allowed)} that were denied would be allowed. Earlier changes of the policy count too.`;
  const key = (one) => JSON.stringify([one.principal, one.operation, one.allowed]);
  const wholly = new Set(replay.differences.filter((one) => !one.memory).map(key));
  const rows = replay.differences.filter((one) => !one.memory || !wholly.has(key(one)));
  const filters = replay.filters.flatMap((one) =>
    Object.entries({ more: one.gained, less: one.lost })
      .filter(([, cells]) => cells.length)
      .map(
        ([way, cells]) =>
          `${one.principal.name} could ${one.operation.replace("_", " ")} ${way} in ${count(one.count, "request")}: ${cellsInWords(cells)}.`,
      ),
  );
  return [h("p", summary), rows.length > 0 && table(columns, rows), filters.length > 0 && bullets(filters)];
}

/** Show what `route` would do with this text, and do it once confirmed. `base` is the version that was edited. */
export async function reviewChange(text, route, fields, base) {
  const [plan, current] = await Promise.all([call(route, { ...fields, dry_run: true }), call("GET /v1/policy")]);
  if (!plan.changed) return void toast("That is the policy in force already.");
  const body = [
    base &&
      base !== plan.base_version &&
      notice(
        "bad",
        `${current.applied_by} applied version ${plan.base_version} while you were editing. Your draft would replace it, as shown below.`,
      ),
    plan.diff.gains && notice("warn", "This change opens something up. Check each gain."),
    plan.warnings.length > 0 &&
      notice("warn", bullets(plan.warnings.map((one) => prose(`Line ${one.line}: ${one.cause}`)))),
    section("Rights that change", diffView(plan.diff)),
    section(
      `The last ${REPLAY_DAYS} days, replayed`,
      region(() => replayView(text)),
    ),
    section("Lines that change", lineDiff(current.text, text)),
    plan.locks_out_admins &&
      notice(
        "bad",
        checkField(
          "I understand that no admin could change the policy again, except on the server itself",
          "lock_out",
          { required: true },
        ),
      ),
  ];
  async function run(values) {
    const applied = await call(route, {
      ...fields,
      base_version: plan.base_version,
      lock_out_admins: "lock_out" in values,
    });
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
