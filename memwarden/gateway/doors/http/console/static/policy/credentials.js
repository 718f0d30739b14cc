// Issue and revoke API keys.

import { call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { checkField, row, selectField, split, textField } from "../lib/forms.js";
import { badge, button, card, empty, heading, muted, notice, region, table, toolbar } from "../lib/ui.js";
import { day, sentence } from "../lib/words.js";

const LIFETIMES = { 30: "In 30 days", 90: "In 90 days", 365: "In a year" };

const GRACE_SECONDS = { 0: "At once", 3600: "In an hour", 86400: "In a day" };

const standing = ({ status }) => badge(sentence(status), { active: "good", expired: "warn" }[status]);

export default function credentialsPage() {
  async function revoke(key) {
    const body = "It stops working at once, and whoever signed in with it is signed out. This cannot be undone.";
    if (
      await ask({
        title: `Revoke the key of ${key.name}`,
        body,
        confirm: "Revoke",
        danger: true,
        run: () => call("DELETE /v1/keys/{id}", { id: key.id }),
      })
    )
      await list.reload();
  }
  const columns = {
    "Agent or user": (key) => [h("strong", key.name), key.bound && h("small", "Tied to one person")],
    "Key id": (key) => h("code", key.id),
    Roles: (key) => key.roles.join(", ") || muted("None"),
    Teams: (key) => key.teams.join(", ") || muted("None"),
    "Last used": (key) => (key.last_used_at ? day(key.last_used_at) : muted("Never")),
    Expires: (key) => (key.expires_at ? day(key.expires_at) : muted("Never")),
    Status: standing,
    Actions: (key) =>
      toolbar(
        key.status === "active" && !key.replaced_by && button("Rotate", () => rotate(key, list.reload), "small"),
        !key.revoked_at && button("Revoke", () => revoke(key), "small.risky"),
      ),
  };
  const none = empty("No keys yet", "Each agent needs a key of its own, so that the audit log can tell them apart.");
  const list = region(async () => table(columns, (await call("GET /v1/keys")).keys.reverse(), { none }));
  return [
    heading(
      "Credentials",
      "The API keys of agents and people.",
      button("Issue a key", () => issue(list.reload), "primary"),
    ),
    card("Keys", null, list),
  ];
}

async function issue(changed) {
  const { rows } = await call("POST /v1/policy/matrix");
  const roles = [...new Set(rows.flatMap((one) => one.roles))].filter((role) => role !== "*");
  const replace = checkField("Change the roles and teams of all keys with this name", "replace");
  replace.hidden = true;
  const body = [
    textField("Agent or user", "name", {
      required: true,
      hint: "It stays in the audit log for ever, so do not use a customer's name.",
    }),
    h(
      "fieldset",
      h("legend", "Roles"),
      roles.map((role) => checkField(role, "roles", { value: role })),
    ),
    row(
      textField("Teams", "teams", { hint: "With commas between them." }),
      selectField("Expires", "days", LIFETIMES, { any: "Never" }),
    ),
    textField("Tie it to one person", "subject", {
      hint: "Optional. With a person's id, the key reaches only their memories.",
    }),
    replace,
  ];
  async function run({ name, teams, days, subject, ...rest }, data) {
    const expiry = days && new Date(Date.now() + days * 86_400_000).toISOString();
    const fields = {
      name,
      subject,
      roles: rest.roles && data.getAll("roles"),
      teams: teams && split(teams, ","),
      expires_at: expiry,
      replace: "replace" in rest,
    };
    return call("POST /v1/keys", fields).catch((error) => {
      if (error.status === 409) replace.hidden = false;
      throw error;
    });
  }
  await showOnce(await ask({ title: "Issue a key", body, confirm: "Issue", run }), changed);
}

async function rotate(key, changed) {
  const body = [
    "A new key with the same rights replaces this one.",
    selectField("The old key stops", "grace", GRACE_SECONDS, { value: "3600" }),
  ];
  const run = ({ grace }) => call("POST /v1/keys/{id}/rotate", { id: key.id, grace_seconds: Number(grace) });
  await showOnce(await ask({ title: `Rotate the key of ${key.name}`, body, confirm: "Rotate", run }), changed);
}

export async function showOnce(made, changed) {
  if (!made) return;
  changed();
  const copy =
    navigator.clipboard &&
    button("Copy", () => navigator.clipboard.writeText(made.key).then(() => fill(copy, "Copied")));
  await ask({
    title: `The key of ${made.name}`,
    body: [notice("warn", "Copy it now. It is never shown again."), h("pre", made.key), toolbar(copy)],
    cancel: "Done",
  });
}
