// Ask the policy about a request without making it.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { form, row, selectField, split, submit, textField } from "../lib/forms.js";
import { card, empty, heading, region, toolbar } from "../lib/ui.js";
import { CLASSIFICATIONS, KINDS, MEMORY_OPERATIONS, OPERATIONS, SCOPES, SOURCES } from "../lib/words.js";
import { draft, draftField } from "./draft.js";
import { explanation } from "./explanation.js";

export default function whatIfPage() {
  const answer = region(
    async (fields) => [
      explanation(await call("POST /v1/policy/explain", fields)),
      h(
        "small",
        "This is the policy's answer. A private memory still stays its writer's, and a team's memory that team's.",
      ),
    ],
    empty("Describe a request", "You will see whether it would be allowed, and which rule decides."),
  );
  const operation = selectField("Operation", "operation", OPERATIONS);
  const memory = Object.entries({ Scope: SCOPES, Classification: CLASSIFICATIONS, Kind: KINDS, Source: SOURCES }).map(
    ([label, options]) => selectField(label, label.toLowerCase(), options, { any: "Any" }),
  );
  operation.control.addEventListener("change", ({ target }) =>
    memory.forEach((field) => (field.control.disabled = !(target.value in MEMORY_OPERATIONS))),
  );
  function run({ roles, at, draft: useDraft, ...rest }) {
    return answer.reload({
      ...rest,
      roles: roles && split(roles, ","),
      at: at && new Date(at).toISOString(),
      text: useDraft && draft.text,
    });
  }
  const question = form(
    run,
    row(
      textField("Roles", "roles", { hint: "With commas between them." }),
      textField("Or an agent's name", "agent", { hint: "Uses the roles of its keys." }),
    ),
    operation,
    row(...memory.slice(0, 2)),
    row(...memory.slice(2)),
    textField("At", "at", { type: "datetime-local", hint: "In your time zone. Leave empty for now." }),
    draftField(),
    toolbar(submit("Ask")),
  );
  answer.ariaLive = "polite";
  return [
    heading("What if", "Try a request against the policy. No memory is touched."),
    h("div.columns", card("Request", null, question), card("Answer", null, answer)),
  ];
}
