// Quarantines: hide all that one agent wrote in a period, then show it again or destroy it.

import { Problem, call, may } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { checkField, row, textField } from "../lib/forms.js";
import { badge, button, card, empty, heading, muted, notice } from "../lib/ui.js";
import { region, table, toast, toolbar } from "../lib/ui.js";
import { memories, moment, number } from "../lib/words.js";

const STATES = {
  placing: ["Still hiding", "info"],
  in_force: ["In force", "warn"],
  lifting: ["Being lifted", "info"],
  shredding: ["Waits to be destroyed", "info"],
};
const REST_OF_MINUTE = 59_999;

export default function quarantinesPage() {
  const list = region(async () => {
    const { quarantines } = await call("GET /v1/quarantines");
    return quarantineTable(quarantines, list.reload);
  });
  const add = () => start().finally(list.reload);
  return [
    heading(
      "Quarantines",
      "Take back what an agent wrote, such as after it read a poisoned page.",
      may("hold") && button("Start a quarantine", add, "primary"),
    ),
    card("Open quarantines", null, list),
    !may("hold") &&
      notice("info", "An officer starts and ends them. You can revoke an agent's key."),
  ];
}

function periodOf({ since, until }) {
  if (since && until) return `from ${moment(since)} to ${moment(until)}`;
  if (until) return `up to ${moment(until)}`;
  if (since) return `since ${moment(since)}`;
  return "at any time";
}

function covered(one) {
  const older = one.memories - one.hidden;
  return [
    number(one.memories),
    older > 0 && h("small", `${number(older)} with an earlier version shown`),
  ];
}

export function quarantineTable(quarantines, changed) {
  function actions(one) {
    if (!may("hold") || !["placing", "in_force"].includes(one.state)) return null;
    return toolbar(
      button("Lift", () => lift(one).finally(changed), "small"),
      may("erase") && button("Destroy…", () => destroy(one).finally(changed), "small.risky"),
    );
  }
  const columns = {
    Agent: (one) => [h("strong", one.principal), h("small", `Written ${periodOf(one)}`)],
    Memories: covered,
    Started: (one) => [moment(one.placed_at), h("small", `by ${one.placed_by}`)],
    Status: (one) => [
      badge(...STATES[one.state]),
      one.state === "shredding" && h("small", "Once no hold or restriction keeps it"),
    ],
    Actions: actions,
  };
  const none = empty("No quarantines", "Nothing that an agent wrote is being held back.");
  return table(columns, quarantines, { none });
}

async function preview({ principal, since, until }) {
  const asked = { principal };
  if (since) asked.since = new Date(since).toISOString();
  if (until) asked.until = new Date(Date.parse(until) + REST_OF_MINUTE).toISOString();
  if (asked.since > asked.until) throw new Problem(422, "", "The period ends before it begins.");
  const found = await call("POST /v1/quarantines", { ...asked, dry_run: true });
  return { asked, count: found.memories };
}

async function start() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const type = "datetime-local";
  const fields = [
    textField("Agent or user", "principal", { required: true, hint: "As Activity spells it." }),
    row(
      textField("From", "since", { type, hint: "Empty: from the beginning." }),
      textField("To", "until", { type, hint: "Empty: what it writes from now on too." }),
    ),
    muted(`Times are in your zone, ${zone}.`),
  ];
  const title = "Start a quarantine";
  const previewed = await ask({ title, body: fields, confirm: "Preview", run: preview });
  if (!previewed) return;

  const { asked, count } = previewed;
  const goesOn = !asked.until || Date.parse(asked.until) > Date.now();
  const body = [
    `This hides what ${asked.principal} wrote ${periodOf(asked)}, and all that was made from it:` +
      ` ${memories(count)} so far. A memory that it only edited shows its version from before.`,
    count === 0 && notice("warn", "It wrote nothing in that time. Check the name and the times."),
    goesOn && "Its new memories in that time are hidden too.",
    !asked.until && "It can change and delete nothing until you end this.",
    "It can still read. If its key was stolen, have an admin revoke that.",
  ];
  async function run() {
    const placed = await call("POST /v1/quarantines", asked);
    toast(`The quarantine covers ${memories(placed.memories)}.`);
  }
  await ask({ title: `Quarantine ${asked.principal}`, body, confirm: "Start the quarantine", run });
}

/** After a lost answer, or a colleague's click, the quarantine is gone. That is no failure. */
function sayIfEnded(error) {
  if (error.status !== 404) throw error;
  toast("This quarantine had already ended. Activity shows how.");
}

function lift(one) {
  const body = `Agents will use what ${one.principal} wrote again: ${memories(one.memories)}.`;
  async function run() {
    await call("DELETE /v1/quarantines/{id}", { id: one.id });
    toast("The quarantine is lifted.");
  }
  return ask({
    title: `Lift the quarantine of ${one.principal}`,
    body,
    confirm: "Lift the quarantine",
    run: () => run().catch(sayIfEnded),
  });
}

function destroy(one) {
  const body = [
    `This destroys all that the quarantine hides, ${memories(one.memories)} so far, and ends it.` +
      " Earlier versions by others stay. What the agent writes afterwards is not hidden.",
    checkField(h("strong", "I understand that this cannot be undone"), "sure", { required: true }),
  ];
  async function run() {
    const { shredded, kept } = await call("POST /v1/quarantines/{id}/shred", { id: one.id });
    const rest = kept > 0 ? ` A hold or restriction keeps ${memories(kept)}, still hidden.` : "";
    toast(`Destroyed what was hidden of ${memories(shredded)}.${rest}`);
  }
  return ask({
    title: `Destroy what ${one.principal} wrote`,
    body,
    confirm: "Destroy for good",
    danger: true,
    run: () => run().catch(sayIfEnded),
  });
}
