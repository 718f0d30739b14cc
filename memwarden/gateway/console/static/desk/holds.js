// Legal holds and restrictions in force.

import { call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { button, card, empty, heading, muted, region, table, toast, tokenText, toolbar } from "../lib/ui.js";
import { moment } from "../lib/words.js";
import { hold, restrict } from "./actions.js";

const HOLDS = {
  name: "holds",
  title: "Legal holds",
  noun: "hold",
  add: ["Place a hold", hold],
  columns: { Reason: (one) => (one.reason ? tokenText(one.reason) : muted("No longer kept")) },
  none: "A hold keeps a person's memories for a dispute or an inquiry, whatever else asks for their end.",
  lifting:
    "If an erasure is waiting for this hold, it goes on at once and cannot be undone. Expired memories are destroyed too.",
};
const RESTRICTIONS = {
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

function listCard({ name, title, noun, add: [label, place], columns, none, lifting }) {
  async function lift(one) {
    const run = () => call(`DELETE /v1/${name}/{id}`, { id: one.id });
    if (
      !(await ask({
        title: `Lift the ${noun} on ${one.subject ?? "this person"}`,
        body: lifting,
        confirm: `Lift the ${noun}`,
        danger: true,
        run,
      }))
    )
      return;
    toast(`The ${noun} is lifted.`);
    await list.reload();
  }
  const all = {
    Person: (one) => (one.subject ? h("strong", one.subject) : muted("Being erased")),
    ...columns,
    Placed: (one) => moment(one.placed_at),
    By: (one) => one.placed_by,
    Actions: (one) => toolbar(button("Lift", () => lift(one), "small")),
  };
  const list = region(async () =>
    table(all, (await call(`GET /v1/${name}`))[name], { none: empty(`No ${name}`, none) }),
  );
  return card(
    title,
    button(label, async () => (await place()) && list.reload(), "small"),
    list,
  );
}
