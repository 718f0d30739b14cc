// One tenant: its size, its limits, and its erasure.

import { Problem, call } from "../lib/api.js";
import { ask, panel } from "../lib/dialog.js";
import { h, saveJson } from "../lib/dom.js";
import { checkField, row, textField } from "../lib/forms.js";
import { badge, bullets, button, facts, figures, notice, prose } from "../lib/ui.js";
import { section, toast, toolbar } from "../lib/ui.js";
import { count, day, exactly, memories, number } from "../lib/words.js";
import { keysPart } from "./tenant-keys.js";

const NEAR = 0.9;
const STATES = { open: ["Open", "good"], erasing: ["Being erased", "warn"], erased: ["Erased"] };
const LIMITS = {
  max_memories: "Most memories",
  requests_per_second: "Most requests a second",
};

export const stateOf = (tenant) => badge(...STATES[tenant.state]);

export function isNearQuota({ state, memories: held, max_memories: most }) {
  return state === "open" && most !== null && held >= NEAR * most;
}

export function memoriesOf(tenant) {
  const { memories: held, max_memories: most } = tenant;
  if (most === null) return number(held);
  const warning = held >= most ? badge("Full", "bad") : badge("Nearly full", "warn");
  return [`${number(held)} of ${number(most)} `, isNearQuota(tenant) && warning];
}

export function openTenant(tenant, isReplaced, changed) {
  const { name, requests_per_second: rate } = tenant;
  const act = (label, run, style) =>
    button(label, () => run(tenant, close).finally(changed), style);
  const close = () => shown.close();
  const shown = panel(
    name,
    facts({ Status: stateOf(tenant), Created: tenant.created_at && day(tenant.created_at) }),
    tenant.state === "open" &&
      facts({
        Memories: memoriesOf(tenant),
        People: number(tenant.subjects),
        Stored: `${number(Math.ceil(tenant.bytes / 1000))} kB`,
        "Legal holds": number(tenant.holds),
        "Requests a second": rate ? `At most ${number(rate)}` : "No limit",
        "Last 30 days": count(tenant.accesses, "logged access", "logged accesses"),
      }),
    rest(),
  );
  function rest() {
    if (name === "default") return h("p", "It runs the installation: it has no limits, and stays.");
    if (isReplaced)
      return h("p", "A newer tenant has this name, so the receipt is no longer here.");
    if (tenant.state !== "open") return toolbar(act("Show the receipt", receiptAgain));
    return [
      toolbar(act("Set limits", setLimits), act("Erase…", erase, "risky")),
      section("Keys", keysPart(name, changed)),
    ];
  }
}

async function setLimits(tenant, done) {
  const field = ([name, label]) =>
    textField(label, name, {
      type: "number",
      min: 1,
      value: tenant[name] ?? "",
      placeholder: "No limit",
    });
  const fields = Object.entries(LIMITS).map(field);
  function onchange({ target }) {
    for (const { control } of fields) control.disabled = target.checked;
  }
  const body = [
    `It holds ${memories(tenant.memories)}. At the limit, new ones are refused, and none is lost.`,
    row(...fields),
    checkField("Use the limits that the settings give every tenant", "usual", { onchange }),
  ];
  let tried = false; // then the limits that were shown may be out of date
  async function run(values) {
    const limits = {};
    for (const name of Object.keys(LIMITS)) {
      const wanted = Number(values[name] ?? 0);
      if (values.usual) limits[name] = null;
      else if (tried || wanted !== (tenant[name] ?? 0)) limits[name] = wanted;
    }
    if (Object.keys(limits).length === 0) return;
    tried = true;
    await call("POST /v1/tenants/limits", { tenant: tenant.name, ...limits });
    toast("The limits are set.");
  }
  await ask({ title: `Limits of ${tenant.name}`, body, confirm: "Set the limits", run });
  if (tried) done();
}

const previewOf = (name) => call("POST /v1/tenants/erase", { tenant: name, dry_run: true });

async function erase({ name }, done) {
  const title = `Erase the tenant ${name}`;
  const size = await previewOf(name);
  if (size.holds > 0) {
    const body = `It has ${count(size.holds, "legal hold")}, which its officer must lift first.`;
    return ask({ title, body, cancel: "Close" });
  }
  const body = [
    figures(
      ["Memories to destroy", number(size.memories)],
      ["People", number(size.subjects)],
      ["Keys to revoke", number(size.keys)],
    ),
    notice("warn", "This cannot be undone, not even from a backup."),
    textField("Type its name to confirm", "typed", { required: true }),
  ];
  function run({ typed }) {
    if (typed !== name) throw new Problem(422, "", `To erase this tenant, type: ${name}`);
    return call("POST /v1/tenants/erase", { tenant: name });
  }
  const receipt = await ask({ title, body, confirm: "Erase for good", danger: true, run });
  if (!receipt) return;
  done();
  showReceipt(receipt);
}

/** The route that gives the receipt again would erase a new tenant of that name, so look first. */
async function receiptAgain({ name }, done) {
  const { state } = await previewOf(name);
  done();
  if (state === "open") return toast("A newer tenant has this name now.");
  showReceipt(await call("POST /v1/tenants/erase", { tenant: name }));
}

function showReceipt(receipt) {
  const { stores } = receipt;
  panel(
    "Erasure receipt",
    notice("good", h("strong", { role: "status" }, receipt.headline)),
    toolbar(
      button("Download the signed file", () => saveJson(`receipt-${receipt.id}.json`, receipt)),
    ),
    facts({
      Receipt: h("code", receipt.id),
      Requested: `${exactly(receipt.requested_at)}, by ${receipt.requested_by}`,
      Completed: exactly(receipt.completed_at),
      "Memories destroyed": number(stores.memories.count),
      People: number(stores.subjects.count),
      "Keys revoked": number(stores.keys.count),
    }),
    section("What was not done", bullets(receipt.not_done.map(prose))),
  );
}
