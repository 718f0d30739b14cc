// Add a memory.

import { Problem, call, session } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { checkField, checkGroup, row, selectField, split, textField } from "../lib/forms.js";
import { toast } from "../lib/ui.js";
import { CLASSIFICATIONS, KINDS, SCOPES, SOURCES, TOPICS } from "../lib/words.js";

const STORED_BEFORE =
  "Your first try was stored after all, before you changed these fields. Cancel, and correct it in the list.";

export function factFields({ entity, relation, value } = {}) {
  return row(
    textField("Who or what", "entity", { required: true, value: entity, placeholder: "The order" }),
    textField("Relation", "relation", { required: true, value: relation, placeholder: "ships to" }),
    textField("Value", "value", { required: true, value, placeholder: "the branch office" }),
  );
}

/** The fields of each kind. Only those of the chosen kind are shown and sent. */
function contentFields(kind) {
  const groups = {
    episodic: [textField("Text", "text", { rows: 4, required: true })],
    semantic: [
      factFields(),
      h(
        "small",
        "It replaces the fact with the same first two fields, about the same people, in the same scope.",
      ),
      checkField("Several values can hold at once, so replace nothing", "many_valued"),
    ],
    procedural: [
      textField("Name", "name", {
        required: true,
        hint: "It replaces the skill of this name in the same scope.",
      }),
      textField("Steps", "steps", { rows: 4, required: true, hint: "One on each line." }),
    ],
  };
  const sets = Object.entries(groups).map(([name, fields]) => h("fieldset.part", { name }, fields));
  const fit = () =>
    sets.forEach((set) => (set.hidden = set.disabled = set.name !== kind.control.value));
  kind.control.addEventListener("change", fit);
  fit();
  return sets;
}

function fieldsOf({ nobody, subjects, steps, many_valued: manyValued, team, ...rest }, topics) {
  const people = split(subjects, ",");
  if (Boolean(nobody) === people.length > 0) {
    throw new Problem(422, "", "Either say whom it is about, or tick that it is about nobody.");
  }
  return {
    ...rest,
    subjects: people,
    steps: steps && split(steps),
    many_valued: manyValued && true,
    team: rest.scope === "team" ? team : undefined,
    categories: topics.length ? topics : undefined,
  };
}

function outcomeOf(memory) {
  if (memory.conflicts_with) return "Stored, but it disagrees with another memory.";
  return memory.version > 1
    ? "Stored with the memory that was there already. Check which version holds."
    : "The memory is stored.";
}

export function addMemory() {
  const { teams } = session.me;
  const { working, ...kinds } = KINDS; // a working note belongs to an agent's conversation
  const { team, ...withoutTeam } = SCOPES;
  const kind = selectField("Kind", "kind", kinds);
  const topics = checkGroup(
    "Label it with these, besides those that are detected",
    "categories",
    TOPICS,
  );
  const body = [
    row(kind, selectField("Source", "source", SOURCES)),
    ...contentFields(kind),
    h("small", "Personal data is replaced before it is stored."),
    textField("About", "subjects", { hint: "People's ids, with commas between them." }),
    checkField("It is about nobody, so no erasure takes all of it", "nobody"),
    row(
      selectField("Scope", "scope", teams.length ? SCOPES : withoutTeam),
      teams.length > 1 &&
        selectField("Team", "team", Object.fromEntries(teams.map((name) => [name, name]))),
      selectField("Classification", "classification", CLASSIFICATIONS, { value: "internal" }),
    ),
    h("small", "A private memory is yours alone: no agent recalls it."),
    h("details", h("summary", "Sensitive topics"), topics),
  ];
  const once = `console ${crypto.getRandomValues(new Uint32Array(4)).join("-")}`; // so a second try stores nothing new
  async function run(values) {
    const fields = { ...fieldsOf(values, topics.ticked()), idempotency_key: once };
    const memory = await call("POST /v1/memories", fields).catch((error) => {
      throw /idempotency.key/i.test(error.message)
        ? new Problem(409, "It is stored already", STORED_BEFORE)
        : error;
    });
    toast(outcomeOf(memory));
    return memory;
  }
  return ask({ title: "Add a memory", body, confirm: "Add", run });
}
