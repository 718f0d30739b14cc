// A tenant's keys, as the operator sees them: to let its admin in, or to shut a key out.

import { Problem, call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { checkGroup, textField } from "../lib/forms.js";
import { button, muted, region, table, toolbar } from "../lib/ui.js";
import { day } from "../lib/words.js";
import { showOnce } from "../policy/credentials.js";

async function workingKeys(tenant) {
  const { keys } = await call("GET /v1/keys", { tenant });
  return keys.filter((key) => key.status === "active");
}

const revokeKey = (tenant, key) => call("DELETE /v1/keys/{id}", { tenant, id: key.id });

/** A key whose answer was lost is in nobody's hands, so it should not stay valid. */
async function revokeUnseen({ tenant, name }, known) {
  const keys = await workingKeys(tenant).catch((error) => {
    if (error.status === 404 || error.status === 409) return []; // the request never arrived
    throw error;
  });
  for (const key of keys) {
    const isNew = !known.some((one) => one.id === key.id);
    if (isNew && key.name === name && !key.last_used_at) await revokeKey(tenant, key);
  }
}

async function rolesField() {
  const { roles } = await call("GET /v1/keys");
  return checkGroup("Roles", "roles", Object.fromEntries(roles.map((role) => [role, role])), [
    "admin",
  ]);
}

/** `tenantOf(values)` names the tenant, and `known` has the keys that it had before. */
export async function issueKey({ title, confirm, intro, tenantOf, known }) {
  const body = [...intro, textField("Whose key", "name", { required: true }), await rolesField()];
  let unanswered = null;
  async function run(values, data) {
    const fields = { tenant: tenantOf(values), name: values.name, roles: data.getAll("roles") };
    if (fields.roles.length === 0) throw new Problem(422, "", "Tick at least one role.");
    if (unanswered) await revokeUnseen(unanswered, known);
    try {
      return await call("POST /v1/keys", fields);
    } catch (error) {
      if (error.isUnanswered) unanswered = fields;
      if (error.status !== 409 || !error.message.includes("`replace`")) throw error;
      throw new Problem(409, "That name has other roles", "Tick the same, or choose another name.");
    }
  }
  await showOnce(await ask({ title, body, confirm, run }));
}

export function keysPart(tenant, changed) {
  const refresh = () => Promise.all([list.reload(), changed()]);
  function revoke(key) {
    return ask({
      title: `Revoke the key of ${key.name}`,
      body: "It stops working at once. This cannot be undone.",
      confirm: "Revoke",
      danger: true,
      run: () => revokeKey(tenant, key),
    });
  }
  async function issue() {
    await issueKey({
      title: `Issue a key in ${tenant}`,
      confirm: "Issue",
      intro: ["The tenant's own log will show that you did this."],
      tenantOf: () => tenant,
      known: await workingKeys(tenant),
    });
  }
  const columns = {
    "Agent or user": (key) => h("strong", key.name),
    Roles: (key) => key.roles.join(", ") || muted("None"),
    "Last used": (key) => (key.last_used_at ? day(key.last_used_at) : muted("Never")),
    Actions: (key) => toolbar(button("Revoke", () => revoke(key).finally(refresh), "small.risky")),
  };
  const none = muted("It has no working key.");
  const list = region(async () => table(columns, await workingKeys(tenant), { none }));
  return [list, toolbar(button("Issue a key", () => issue().finally(refresh), "small"))];
}
