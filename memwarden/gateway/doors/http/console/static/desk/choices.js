// What a person has agreed to, objected to or opted out of.

import { call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { textField } from "../lib/forms.js";
import { badge, button, card, muted, region, table, toast, toolbar } from "../lib/ui.js";
import { moment, sentence } from "../lib/words.js";

// For each kind of purpose: the words for having said nothing, and for a yes and a no.
const WORDS = {
  memory: {
    silent: "Has not opted out",
    true: { said: "Opted back in", record: "Opt back in" },
    false: { said: "Opted out", record: "Opt out" },
  },
  consent: {
    silent: "Has not agreed",
    true: { said: "Agreed", record: "Record consent" },
    false: { said: "Refused or withdrew consent", record: "Refuse or withdraw" },
  },
  objection: {
    silent: "Has not objected",
    true: { said: "Does not object", record: "Withdraw the objection" },
    false: { said: "Objected", record: "Record an objection" },
  },
};

const isMemory = (one) => one.purpose === "memory";
export const purposeName = (one) => (isMemory(one) ? "Being remembered" : sentence(one.purpose));

function wordsFor(purpose) {
  if (isMemory(purpose)) return WORDS.memory;
  return purpose.basis === "consent" ? WORDS.consent : WORDS.objection;
}

/** Each purpose of the policy, with the person's last choice on it. */
async function purposesOf(subject) {
  const { purposes, consents } = await call("GET /v1/consents", { subject });
  const choiceOn = (name) => consents.find((choice) => choice.purpose === name);
  return purposes.map((one) => ({ ...one, choice: choiceOn(one.purpose) }));
}

function saidView(purpose) {
  const words = wordsFor(purpose);
  const { choice } = purpose;
  if (!choice) return muted(words.silent);
  function when({ recorded_at: at, recorded_by: by, by_subject: themselves }) {
    return `${moment(at)}, recorded by ${themselves ? "the person" : by}`;
  }
  const earlier = choice.earlier.map((one) =>
    h("small", `${words[one.allowed].said}: ${when(one)}`),
  );
  return [
    words[choice.allowed].said,
    h("small", when(choice)),
    earlier.length > 0 && h("details", h("summary", "Earlier choices"), earlier),
  ];
}

function effectOf(purpose, allowed) {
  if (isMemory(purpose) && allowed)
    return "Agents will remember them again, and see what was kept.";
  if (isMemory(purpose)) {
    return (
      "Agents will neither store nor see long-term memories about them. Conversations go on." +
      " What is stored stays until you erase it."
    );
  }
  const may = allowed ? "may" : "may not";
  return `From now on, agents ${may} use their memories for “${purposeName(purpose)}”.`;
}

function record(subject, purpose, allowed) {
  async function run() {
    // After a lost answer the choice is there already, and must not enter their history twice.
    const now = (await purposesOf(subject)).find((one) => one.purpose === purpose.purpose);
    if (now?.choice?.allowed === allowed) return toast("The choice is recorded.");
    const fields = { subject, purpose: purpose.purpose, allowed };
    const { notices } = await call("POST /v1/consents", fields);
    toast(["The choice is recorded.", ...notices].join(" "));
  }
  return ask({
    title: `${wordsFor(purpose)[allowed].record} for ${subject}`,
    body: [effectOf(purpose, allowed), "Record only what the person has told you."],
    confirm: "Record the choice",
    run,
  });
}

export function choicesCard(subject, title = "Their choices") {
  function actions(purpose) {
    const offered = [!purpose.open];
    if (purpose.basis === "consent" && !purpose.choice) offered.push(false);
    const change = (allowed) => () => record(subject, purpose, allowed).finally(list.reload);
    const words = wordsFor(purpose);
    return toolbar(
      offered.map((allowed) => button(words[allowed].record, change(allowed), "small")),
    );
  }
  const columns = {
    Purpose: (one) => [
      h("strong", purposeName(one)),
      one.description && h("small", one.description),
    ],
    Now: (one) => (one.open ? badge("Allowed", "good") : badge("Not allowed", "warn")),
    "The person": saidView,
    Actions: actions,
  };
  const list = region(async () => table(columns, await purposesOf(subject)));
  return card(title, null, list);
}

/** Someone may choose before anything is held on them. Gives the id that they will have. */
export function askForNewId() {
  const hint = "Exactly as your application will send it. A name does not do.";
  const body = textField("Person's id", "subject", { required: true, hint });
  const run = ({ subject }) => subject;
  return ask({ title: "Record a choice in advance", body, confirm: "Continue", run });
}
