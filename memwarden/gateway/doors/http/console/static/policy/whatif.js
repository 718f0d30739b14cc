// Ask the policy about a request without making it.

import { Problem, call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { form, row, selectField, split, submit, textField } from "../lib/forms.js";
import { keepHere, keptHere } from "../lib/kept.js";
import { card, empty, heading, region, toolbar } from "../lib/ui.js";
import {
  CLASSIFICATIONS,
  KINDS,
  MEMORY_OPERATIONS,
  OPERATIONS,
  SCOPES,
  SOURCES,
  moment,
} from "../lib/words.js";
import { draft, draftField } from "./draft.js";
import { explanation } from "./explanation.js";

const MEMORY = { scope: SCOPES, classification: CLASSIFICATIONS, kind: KINDS, source: SOURCES };
const CHOICE = "choice of "; // starts the name of a purpose's field
const CAVEAT =
  "This is the policy's answer. A private memory still stays its writer's, and a team's memory that team's.";

const draftIf = (wanted) => (wanted && draft.text) || undefined;

async function answerTo(values) {
  if (!values)
    return empty(
      "Describe a request",
      "You will see whether it would be allowed, and which rule decides.",
    );
  const { roles, agent, tenant, operation, at } = values;
  if (!roles && !agent)
    throw new Problem(422, "", "Say who asks: enter roles, or an agent's name.");
  const fields = { agent, tenant, operation, roles: roles && split(roles, ","), choices: {} };
  for (const [name, value] of Object.entries(values)) {
    if (name in MEMORY) fields[name] = value;
    if (name.startsWith(CHOICE)) fields.choices[name.slice(CHOICE.length)] = value === "yes";
  }
  const when = { at: at && new Date(at).toISOString(), text: draftIf(values.draft) };
  const report = await call("POST /v1/policy/explain", { ...fields, ...when }).catch((error) => {
    if (error.status !== 404 || !error.message.includes("`roles`")) throw error;
    throw new Problem(
      422,
      "",
      "No key has that name, so its roles are not known. Check the name, or enter its roles too.",
    );
  });
  return [explanation(report), h("small", `At ${moment(report.at)}, your time. ${CAVEAT}`)];
}

/** The fields that only some policies need: a tenant, and the person's choice on each purpose. */
async function policyFields(text, values) {
  const { outline } = await call("POST /v1/policy/check", {
    text: text ?? (await call("GET /v1/policy")).text,
    outline: true,
  });
  if (!outline) return h("p.flag", "Your draft has errors. Mend them in the editor.");
  const choice = (name) =>
    selectField(
      name === "memory"
        ? "The person's choice on being remembered"
        : `The person's choice on “${name}”`,
      CHOICE + name,
      { yes: "Agreed", no: "Refused" },
      {
        any: "None made",
        value: values[CHOICE + name],
      },
    );
  return [
    outline.rules.some((rule) => rule.tenants.length) &&
      textField("Tenant", "tenant", { value: values.tenant, placeholder: "default" }),
    Object.keys(outline.purposes).map(choice),
  ];
}

export default function whatIfPage() {
  const last = keptHere();
  const values = last ?? {};
  const answer = region(answerTo, []);
  const operation = selectField("Operation", "operation", OPERATIONS, { value: values.operation });
  const memory = Object.entries(MEMORY).map(([name, options]) =>
    selectField(name[0].toUpperCase() + name.slice(1), name, options, {
      any: "Any",
      value: values[name],
    }),
  );
  const fitOperation = () =>
    memory.forEach(
      (field) => (field.control.disabled = !(operation.control.value in MEMORY_OPERATIONS)),
    );
  operation.control.addEventListener("change", fitOperation);
  fitOperation();
  const more = region((useDraft = values.draft) => policyFields(draftIf(useDraft), values));
  async function askPolicy(given) {
    keepHere(given);
    await answer.reload(given);
    answer.scrollIntoView({ block: "nearest" }); // in a narrow window it lies below the form
  }
  const question = form(
    askPolicy,
    row(
      textField("Roles", "roles", { value: values.roles, hint: "With commas between them." }),
      textField("Or an agent's name", "agent", {
        value: values.agent,
        hint: "Uses the roles of its keys.",
      }),
    ),
    operation,
    row(...memory.slice(0, 2)),
    row(...memory.slice(2)),
    textField("At", "at", {
      type: "datetime-local",
      value: values.at,
      hint: "In your time zone. Leave empty for now.",
    }),
    more,
    draftField({
      checked: Boolean(values.draft),
      onchange: ({ target }) => more.reload(target.checked),
    }),
    toolbar(submit("Ask")),
  );
  question.addEventListener("input", () => answer.reload(null)); // an answer is to the request that it was given
  answer.ariaLive = "polite";
  answer.reload(last);
  return [
    heading("What if", "Try a request against the policy. No memory is touched."),
    h("div.columns", card("Request", null, question), card("Answer", null, answer)),
  ];
}
