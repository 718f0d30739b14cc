// Legal holds and restrictions in force.

import { call, surely } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import {
  button,
  card,
  empty,
  heading,
  muted,
  region,
  table,
  toast,
  tokenText,
  toolbar,
} from "../lib/ui.js";
import { moment } from "../lib/words.js";
import { hold, restrict } from "./actions.js";
import { askWho, idOf } from "./finding.js";

export const HOLDS = {
  name: "holds",
  title: "Legal holds",
  noun: "hold",
  add: ["Place a hold", hold],
  columns: { Reason: (one) => (one.reason ? tokenText(one.reason) : muted("No longer kept")) },
  none: "A hold keeps a person's memories for a dispute or an inquiry, whatever else asks for their end.",
  lifting:
    "If an erasure is waiting for this hold, it goes on at once and cannot be undone. Expired memories are destroyed too.",
};
export const RESTRICTIONS = {
  name: "restrictions",
  title: "Restrictions",
  noun: "restriction",
  add: ["Restrict a person", restrict],
  columns: {},
  none: "A restriction hides a person's memories from every agent, and keeps them.",
  lifting: "Agents will use this person's memories again. Tell the person first.",
};

export default function holdsPage() {
  return [
    heading(
      "Holds and restrictions",
      "A hold stops data from being destroyed. A restriction stops it from being used.",
    ),
    listCard(HOLDS),
    listCard(RESTRICTIONS),
  ];
}

/** A table of holds or of restrictions, each of which can be lifted. */
export function liftableTable(kind, rows, changed) {
  async function lift(one) {
    const isGone = async () => !(await inForce(kind)).some(({ id }) => id === one.id);
    const lifted = await ask({
      title: `Lift the ${kind.noun} on ${one.subject ?? "this person"}`,
      body: kind.lifting,
      confirm: `Lift the ${kind.noun}`,
      danger: true,
      run: () => surely(() => call(`DELETE /v1/${kind.name}/{id}`, { id: one.id }), isGone),
    });
    if (!lifted) return;
    toast(`The ${kind.noun} is lifted.`);
    await changed();
  }
  const columns = {
    Person: (one) => (one.subject ? idOf(one.subject) : muted("Being erased")),
    ...kind.columns,
    Placed: (one) => moment(one.placed_at),
    By: (one) => one.placed_by,
    Actions: (one) => toolbar(button("Lift", () => lift(one), "small")),
  };
  return table(columns, rows, { none: empty(`No ${kind.name}`, kind.none) });
}

export async function inForce(kind) {
  const answer = await call(`GET /v1/${kind.name}`);
  return answer[kind.name];
}

function listCard(kind) {
  const [label, place] = kind.add;
  async function add() {
    const person = await askWho(label);
    if (person) await place(person.subject).finally(list.reload);
  }
  const list = region(async () => liftableTable(kind, await inForce(kind), list.reload));
  return card(kind.title, button(label, add, "small"), list);
}
