// Add a memory.

import { call, session } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { row, selectField, split, textField } from "../lib/forms.js";
import { toast } from "../lib/ui.js";
import { CLASSIFICATIONS, KINDS, SCOPES, SOURCES } from "../lib/words.js";

export function addMemory(subject) {
  const { teams } = session.me;
  const { working, ...kinds } = KINDS; // a working note belongs to an agent's conversation
  const { team, ...withoutTeam } = SCOPES;
  const body = [
    textField("Text", "text", { rows: 4, required: true, hint: "Personal data is replaced before it is stored." }),
    textField("About", "subjects", {
      value: subject,
      hint: "People's ids, with commas between them. Empty means that it is about nobody, so no erasure takes all of it.",
    }),
    row(selectField("Kind", "kind", kinds), selectField("Source", "source", SOURCES)),
    row(
      selectField("Scope", "scope", teams.length ? SCOPES : withoutTeam),
      teams.length > 1 && selectField("Team", "team", Object.fromEntries(teams.map((name) => [name, name]))),
      selectField("Classification", "classification", CLASSIFICATIONS, { value: "internal" }),
    ),
  ];
  async function run(values) {
    const memory = await call("POST /v1/memories", {
      ...values,
      subjects: split(values.subjects, ","),
      team: values.scope === "team" ? values.team : undefined,
    });
    toast("The memory is stored.");
    return memory;
  }
  return ask({ title: "Add a memory", body, confirm: "Add", run });
}
