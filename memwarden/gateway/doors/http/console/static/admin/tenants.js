// The customers of this installation. Nothing here shows what they have stored.

import { Problem, call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { textField } from "../lib/forms.js";
import { button, card, empty, heading, muted, region, table } from "../lib/ui.js";
import { day, number } from "../lib/words.js";
import { memoriesOf, openTenant, stateOf } from "./tenant.js";
import { issueKey } from "./tenant-keys.js";

const NAME_HINT =
  "Letters a to z, digits, dots, dashes, underscores. It stays in the log for ever.";

const whileOpen = (cell) => (one) => one.state === "open" && cell(one);
const COLUMNS = {
  Tenant: (one) => [h("strong", one.name), one.name === "default" && h("small", "Yours")],
  Memories: whileOpen(memoriesOf),
  People: whileOpen((one) => number(one.subjects)),
  Keys: whileOpen((one) => number(one.keys)),
  "Last active": (one) => (one.last_access_at ? day(one.last_access_at) : muted("Not lately")),
  Status: stateOf,
};

export default function tenantsPage() {
  const list = region(async () => {
    const { tenants } = await call("GET /v1/tenants");
    if (tenants.length === 1) return empty("No tenants yet", "Add one for each of your customers.");
    // A name can be used again after an erasure, and then means the newer tenant.
    const isReplaced = (one) => tenants.some((other) => isNewer(other, one));
    return table(COLUMNS, tenants, {
      open: (one) => openTenant(one, isReplaced(one), list.reload),
    });
  });
  async function add() {
    await create().finally(list.reload);
    dispatchEvent(new Event("rightschange")); // the first tenant brings this page into the menu
  }
  return [
    heading(
      "Tenants",
      "Each customer has its own people, memories and keys, and sees no other's.",
      button("New tenant", add, "primary"),
    ),
    card("All tenants", null, list),
  ];
}

const sameName = (a, b) => a.toLowerCase() === b.toLowerCase();

function isNewer(other, one) {
  return (
    sameName(other.name, one.name) && Date.parse(other.created_at) > Date.parse(one.created_at)
  );
}

async function create() {
  const { tenants } = await call("GET /v1/tenants");
  function tenantOf({ tenant }) {
    if (tenants.some((one) => one.state === "open" && sameName(one.name, tenant))) {
      throw new Problem(409, "That name is taken", "Choose another, or open that tenant.");
    }
    return tenant;
  }
  const name = textField("Tenant's name", "tenant", {
    required: true,
    maxlength: 64,
    pattern: "[A-Za-z0-9._\\-]+",
    title: NAME_HINT,
    hint: NAME_HINT,
  });
  const intro = [name, "It starts with one key. Give that to its admin, who issues the others."];
  await issueKey({ title: "New tenant", confirm: "Create", intro, tenantOf, known: [] });
}
