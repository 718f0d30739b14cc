// The names, addresses and numbers that are registered for a person.

import { call, may } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { textField } from "../lib/forms.js";
import { button, card, muted, region, table, toolbar } from "../lib/ui.js";

/** `changed(gone)` is called after each change, with the identifier that is no longer theirs. */
export function identifiersCard(subject, changed) {
  const change = (fields) => call("POST /v1/subjects/identifiers", { subject, ...fields });

  async function correct(old) {
    const body = [
      "This changes what they are found by. To change their memories, use Correct.",
      textField("Right spelling", "right", { required: true, value: old }),
    ];
    async function run({ right }) {
      if (right !== old) await change({ add: [right], remove: [old] });
    }
    if (await ask({ title: `Change ${old}`, body, confirm: "Change", run })) await changed(old);
  }

  async function remove(old) {
    const body =
      "Their erasure and their export will no longer look for it in other people's memories.";
    const run = () => change({ remove: [old] });
    if (await ask({ title: `Remove ${old}`, body, confirm: "Remove", danger: true, run }))
      await changed(old);
  }

  async function add() {
    const body = textField("Name, e-mail or number", "added", { required: true });
    const run = ({ added }) => change({ add: [added] });
    if (await ask({ title: `Add to ${subject}`, body, confirm: "Add", run })) await changed();
  }

  const columns = {
    "Name, address or number": (one) => one,
    Actions: (one) =>
      may("erase") &&
      toolbar(
        button("Change", () => correct(one), "small"),
        button("Remove", () => remove(one), "small.risky"),
      ),
  };
  const list = region(async () => {
    const { identifiers } = await call("GET /v1/subjects/identifiers", { subject });
    return table(columns, identifiers, { none: muted("Nothing is registered.") });
  });
  return card("Known by", may("erase") && button("Add", add, "small"), list);
}
