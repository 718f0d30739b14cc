// Changing one memory. Each change names the version that was on the screen, so a repeated one does nothing.

import { Problem, call, surely } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { selectField, split, textField } from "../lib/forms.js";
import { bullets, notice, toast, tokenText } from "../lib/ui.js";
import { CLASSIFICATIONS, count, memories } from "../lib/words.js";
import { factFields } from "./add.js";

const CHANGED =
  "It was changed meanwhile, perhaps by an earlier try whose answer got lost. Look at it again.";
const FACT = ["entity", "relation", "value"];

/** `isDone` tells from the memory as it is now whether the change has happened. */
async function change(memory, route, fields, isDone) {
  const { id, version } = memory;
  const check = async () => isDone(await call("GET /v1/memories/{id}", { id }));
  try {
    return await surely(() => call(route, { id, if_version: version, ...fields }), check);
  } catch (error) {
    throw error.status === 412 ? new Problem(412, "The memory has changed", CHANGED) : error;
  }
}

export async function pin(memory) {
  const pinned = !memory.pinned;
  await change(
    memory,
    "PATCH /v1/memories/{id}",
    { pinned },
    (now) => Boolean(now.pinned) === pinned,
  );
  toast(pinned ? "Pinned. Upkeep will leave it alone." : "Unpinned.");
}

export async function restore(memory) {
  await change(memory, "POST /v1/memories/{id}/restore", {}, (now) => now.state !== "archived");
  toast("Restored. Agents find it again.");
}

export async function correct({ id }) {
  const memory = await call("GET /v1/memories/{id}", { id }); // an update reads placeholders as this numbers them
  const body = [
    memory.entity
      ? factFields(memory)
      : textField("Text", "text", { rows: 5, required: true, value: memory.text }),
    memory.steps &&
      textField("Steps", "steps", {
        rows: 4,
        value: memory.steps.join("\n"),
        hint: "One on each line.",
      }),
    h(
      "small",
      "A placeholder keeps its value. To correct a value, type the right one in its place.",
    ),
    textField("About", "subjects", {
      value: memory.subjects.join(", "),
      required: memory.subjects.length > 0,
      hint: "People's ids, with commas between them.",
    }),
    selectField("Classification", "classification", CLASSIFICATIONS, {
      value: memory.classification,
    }),
    h("small", "The present wording stays among the versions. To destroy it, delete the memory."),
  ];
  async function run(values) {
    const fields = {};
    for (const name of [...(memory.entity ? FACT : ["text"]), "classification"]) {
      if (values[name] !== memory[name].trim()) fields[name] = values[name];
    }
    if ((values.subjects ?? "") !== memory.subjects.join(", "))
      fields.subjects = split(values.subjects, ",");
    if (memory.steps && (values.steps ?? "") !== memory.steps.join("\n"))
      fields.steps = split(values.steps);
    if (!Object.keys(fields).length) throw new Problem(422, "", "Nothing was changed.");
    // Typed values come back as placeholders, so this sees only some changes. For the others, `CHANGED` holds.
    const isDone = (now) =>
      Object.keys(fields).every(
        (name) => JSON.stringify(now[name]) === JSON.stringify(fields[name]),
      );
    const stored = await change(memory, "PATCH /v1/memories/{id}", fields, isDone);
    toast(
      stored.unresolved
        ? "Corrected, but an unknown placeholder was stored as plain text."
        : "Corrected.",
    );
  }
  await ask({ title: "Correct this memory", body, confirm: "Save", run });
}

export function rollBack(memory, earlier) {
  const body = [
    `This is what agents will recall again. It is added as version ${memory.version + 1}, so nothing is lost.`,
    h("p.quote", tokenText(earlier.text)),
  ];
  const run = () =>
    change(memory, "POST /v1/memories/{id}/rollback", { version: earlier.version }, () => false);
  return ask({ title: `Roll back to version ${earlier.version}`, body, confirm: "Roll back", run });
}

export function settle(memory, keep) {
  const overruled = memory.entity
    ? "This value replaces the other, which stays among the versions."
    : "The other is archived.";
  const [title, body] =
    keep === "this"
      ? ["This one is right", overruled]
      : ["Both are right", "Agents will recall both, and the flag goes."];
  const run = () =>
    change(memory, "POST /v1/memories/{id}/resolve", { keep }, (now) => !now.conflicts_with);
  return ask({ title, body, confirm: "Settle the conflict", run });
}

function consequences({ deletion, related }) {
  if (!deletion) return ["What was made from it is destroyed too."];
  const { dependents, weakened } = deletion;
  const unseen = dependents - related.dependents.length;
  const lines = [
    ...related.dependents.map((one) => tokenText(one.text)),
    unseen > 0 && `${memories(unseen)} not shown here`,
  ];
  return [
    dependents
      ? notice(
          "warn",
          h("strong", `This also destroys ${memories(dependents)} made from it`),
          bullets(lines.filter(Boolean)),
        )
      : "No other memory goes with it.",
    weakened > 0 &&
      `${count(weakened, "general lesson")} will lose it as a source, and wait for review.`,
  ];
}

/** `look` gives the memory's page of versions, with what is related to it. Gives true if the memory is deleted. */
export async function remove(look) {
  const page = await look();
  const [memory] = page.memories;
  const title = "Delete this memory";
  if (page.deletion?.held) {
    return ask({
      title,
      body: "A legal hold keeps it, or a memory made from it. It can go once the hold is lifted.",
      cancel: "Close",
    });
  }
  const body = [
    h("p.quote", tokenText(memory.text)),
    "Every version of it is destroyed. This cannot be undone.",
    ...consequences(page),
  ];
  let wasUnanswered = false;
  async function run() {
    await change(memory, "DELETE /v1/memories/{id}", {}, () => false).catch((error) => {
      wasUnanswered ||= error.isUnanswered;
      if (error.status !== 404 || !wasUnanswered) throw error; // otherwise the unanswered try has deleted it
    });
    toast("The memory is deleted.");
  }
  return ask({ title, body, confirm: "Delete", danger: true, run });
}
