// Issue, rotate and revoke API keys.

import { Problem, call, send, session } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { checkField, checkGroup, row, selectField, split, textField } from "../lib/forms.js";
import {
  badge,
  button,
  card,
  empty,
  heading,
  muted,
  notice,
  region,
  table,
  toolbar,
} from "../lib/ui.js";
import { day, listed, moment, sentence } from "../lib/words.js";

const LIFETIMES = { 30: "In 30 days", 90: "In 90 days", 365: "In a year" };
const HOUR = 3600;
const GRACE_SECONDS = { 0: "At once", [HOUR]: "In an hour", [24 * HOUR]: "In a day" };

const isMine = (key) => key.id === session.keyId;
const allKeys = async () => (await call("GET /v1/keys")).keys;
const revokeNow = (id) => call("DELETE /v1/keys/{id}", { id });

function standing(key) {
  const tone = { active: "good", expired: "warn" }[key.status];
  return [badge(sentence(key.status), tone), key.replaced_by && h("small", "Replaced")];
}

function rolesOf(key, known) {
  const gone = key.roles.filter((role) => !known.includes(role));
  return [
    key.roles.join(", ") || muted("None"),
    gone.length > 0 &&
      key.status === "active" &&
      h("small.flag", `No longer in the policy: ${gone.join(", ")}`),
    key.teams.length > 0 && h("small", `Teams: ${key.teams.join(", ")}`),
  ];
}

export default function credentialsPage() {
  const none = empty(
    "No keys yet",
    "Each agent needs a key of its own, so that the audit log can tell them apart.",
  );
  /** Even a cancelled dialog may have changed something, if an answer was lost. */
  const thenReload = (change) => () => change().then(list.reload);
  const list = region(async () => {
    const { keys, roles } = await call("GET /v1/keys");
    const columns = {
      "Agent or user": (key) => [
        h("strong", key.name),
        h("small", h("code", key.id)),
        key.bound && h("small", "Tied to one person"),
        isMine(key) && badge("You signed in with it", "info"),
      ],
      Roles: (key) => rolesOf(key, roles),
      Dates: (key) => [
        key.last_used_at ? `Last used ${day(key.last_used_at)}` : "Never used",
        !key.revoked_at &&
          h("small", key.expires_at ? `Works until ${moment(key.expires_at)}` : "Does not expire"),
      ],
      Status: standing,
      Actions: (key) =>
        toolbar(
          key.status === "active" &&
            !key.replaced_by &&
            button(
              "Rotate",
              thenReload(() => rotate(key)),
              "small",
            ),
          !key.revoked_at &&
            button(
              "Revoke",
              thenReload(() => revoke(key)),
              "small.risky",
            ),
        ),
    };
    return table(columns, keys.reverse(), { none });
  });
  return [
    heading(
      "Credentials",
      "The API keys of agents and people.",
      button("Issue a key", thenReload(issue), "primary"),
    ),
    card("Keys", null, list),
  ];
}

function revoke(key) {
  const body = [
    isMine(key) &&
      notice(
        "bad",
        "You signed in with this key. You will be signed out, and need another to come back.",
      ),
    "It stops working at once, and whoever signed in with it is signed out. This cannot be undone.",
  ];
  return ask({
    title: `Revoke the key of ${key.name}`,
    body,
    confirm: "Revoke",
    danger: true,
    run: () => revokeNow(key.id),
  });
}

/** Roles and teams belong to a name. So a key under a name in use has them, or changes them for all of its keys. */
function nameInUse(key) {
  const has = (noun, names) =>
    names.length ? `the ${noun}${names.length > 1 ? "s" : ""} ${listed(names)}` : `no ${noun}`;
  return notice(
    "warn",
    h(
      "p",
      `This name is in use, with ${has("role", key.roles)} and ${has("team", key.teams)}. All keys of one name have the same.`,
    ),
    h("p", "Enter just those, choose another name, or:"),
    checkField("Change the roles and teams of all keys with this name", "replace"),
  );
}

async function issue() {
  const { keys: before, roles: known } = await call("GET /v1/keys");
  const roles = checkGroup("Roles", "roles", Object.fromEntries(known.map((role) => [role, role])));
  const name = textField("Agent or user", "name", {
    required: true,
    hint: "It stays in the audit log for ever, so do not use a customer's name.",
  });
  const clash = h("div.failure");
  name.control.addEventListener("input", () => fill(clash));
  const body = [
    name,
    roles,
    row(
      textField("Teams", "teams", { hint: "With commas between them." }),
      selectField("Expires", "days", LIFETIMES, { any: "Never" }),
    ),
    textField("Tie it to one person", "subject", {
      hint: "Optional. With a person's id, the key reaches only their memories.",
    }),
    clash,
  ];
  let unanswered = null; // the name in a try whose answer was lost
  async function revokeUnseen() {
    const isUnseen = (key) =>
      key.name === unanswered && !key.last_used_at && !before.some(({ id }) => id === key.id);
    for (const key of (await allKeys()).filter(isUnseen)) await revokeNow(key.id);
    unanswered = null;
  }
  async function run(values) {
    if (unanswered) await revokeUnseen();
    const fields = {
      name: values.name,
      subject: values.subject,
      roles: roles.ticked(),
      teams: split(values.teams, ","),
      expires_at:
        values.days && new Date(Date.now() + values.days * 24 * HOUR * 1000).toISOString(),
      replace: "replace" in values,
    };
    try {
      return await call("POST /v1/keys", fields);
    } catch (error) {
      if (error.isUnanswered) unanswered = values.name;
      const namesake =
        error.status === 409 && (await allKeys()).find((key) => key.name === values.name);
      if (!namesake || fields.replace) throw error;
      fill(clash, nameInUse(namesake));
      throw new Problem(
        409,
        "No key was issued",
        "The roles and teams differ from those that this name has.",
      );
    }
  }
  await showOnce(await ask({ title: "Issue a key", body, confirm: "Issue", run }));
}

async function rotate(key) {
  const body = [
    "A new key with the same rights replaces this one.",
    isMine(key) &&
      notice("info", "You signed in with this key. You stay signed in, with the new one."),
    selectField("The old key stops", "grace", GRACE_SECONDS, { value: String(HOUR) }),
  ];
  const replace = (id, seconds) =>
    call("POST /v1/keys/{id}/rotate", { id, grace_seconds: seconds });
  let wasUnanswered = false;
  /** If a lost answer held the new key, nobody has seen it, so it is replaced in turn. */
  async function successor(seconds) {
    const keys = new Map(wasUnanswered ? (await allKeys()).map((one) => [one.id, one]) : []);
    let newest = key.id;
    while (keys.get(newest)?.replaced_by) newest = keys.get(newest).replaced_by;
    return replace(newest, newest === key.id ? seconds : 0).catch((error) => {
      wasUnanswered ||= error.isUnanswered;
      throw error;
    });
  }
  async function run({ grace }) {
    if (!isMine(key)) return successor(Number(grace));
    // One's own key must work until the sign-in has moved to the new one.
    const made = await successor(Number(grace) || HOUR);
    try {
      await signInWith(made.key);
      if (grace === "0") await revokeNow(key.id);
    } catch {
      made.warning =
        "The old key may work for a while yet. Sign in with the new key, then revoke the old one.";
    }
    return made;
  }
  await showOnce(
    await ask({ title: `Rotate the key of ${key.name}`, body, confirm: "Rotate", run }),
  );
}

async function signInWith(key) {
  await send("POST", "/session", { key });
  const state = await send("GET", "/session");
  Object.assign(session, { csrf: state.csrf, keyId: state.key_id });
}

export async function showOnce(made, changed) {
  if (!made) return;
  changed?.();
  const copy =
    navigator.clipboard &&
    button("Copy", () => navigator.clipboard.writeText(made.key).then(() => fill(copy, "Copied")));
  await ask({
    title: `The key of ${made.name}`,
    body: [
      notice("warn", "Copy it now. It is never shown again."),
      h("pre", made.key),
      toolbar(copy),
      `Its roles: ${made.roles.join(", ") || "none, so only rules for its name or for everyone reach it"}.`,
      made.warning && notice("bad", made.warning),
    ],
    cancel: "Done",
  });
}
