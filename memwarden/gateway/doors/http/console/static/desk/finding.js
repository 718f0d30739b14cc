// Who is meant: the one box that every officer's action starts from, and the choice among the people found.
//
// A choice is `{subject, identifiers}`, or `{identifiers, mentions_only: true}`.

import { Problem, call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { textField } from "../lib/forms.js";
import {
  afterReading,
  badge,
  button,
  empty,
  muted,
  notice,
  section,
  table,
  toolbar,
} from "../lib/ui.js";
import { day, number } from "../lib/words.js";

export const NOBODY =
  "Nothing matches this person. Check the spelling of each name, address, number and id.";

export function whoField(attributes = {}) {
  return textField("Name, e-mail, number or id", "who", {
    rows: 2,
    required: true,
    wide: true,
    hint: "Type or paste all that you know of one person, such as: Ann Berg <ann@example.com>",
    ...attributes,
  });
}

/** The same box where it only searches: Enter finds, and Shift+Enter starts a new line. */
export function findField(value) {
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  return whoField({ value, onkeydown, enterkeyhint: "search" });
}

/** The gateway splits the texts into identifiers, by the same rule as everywhere else. */
export function find(texts) {
  const identifiers = texts.filter(Boolean);
  if (!identifiers.length)
    throw new Problem(422, "", "Give a name, an address, a number or an id.");
  return call("POST /v1/subjects/find", { identifiers });
}

/** The choice of one of the people found, or with no person, of the mentions. */
export function meaning(found, person) {
  const given = [...new Set([...found.subjects.flatMap((one) => one.matched), ...found.unmatched])];
  return person ? choiceOf(person, given) : { identifiers: given, mentions_only: true };
}

/** The choice of a person, with those of the given words that are worth searching for elsewhere. */
export function choiceOf(person, given) {
  const ids = [person.subject, ...person.twins].map((id) => id.trim());
  const identifiers = given.filter(
    (one) => !ids.includes(one.trim()) && !isPartOfTheirName(one, person),
  );
  return { subject: person.subject, identifiers };
}

/** A surname that only served to find someone must not be cut from everyone who shares it. */
function isPartOfTheirName(text, person) {
  const words = person.identifiers.flatMap((one) => one.toLowerCase().split(/\s+/));
  return !person.own.includes(text) && words.includes(text.toLowerCase());
}

/** An id, with what the eye would miss in it put into words. */
export function idOf(subject) {
  return [
    h("strong.exact", subject),
    subject !== subject.trim() && muted(" (with an outer space)"),
    subject !== subject.normalize("NFC") && muted(" (with a separate accent)"),
  ];
}

const idsOf = (subjects) => subjects.map((subject, at) => [at > 0 && ", ", idOf(subject)]);

export function twinsNotice(twins) {
  if (!twins?.length) return null;
  return notice(
    "warn",
    "Nearly the same id: ",
    idsOf(twins),
    ". It is a separate record, and is not included.",
  );
}

export function unmatchedNotice(unmatched) {
  if (!unmatched?.length) return null;
  return notice("warn", `Nothing matched: ${unmatched.join(", ")}. Check the spelling.`);
}

function activity(one) {
  if (!one.first_seen) return muted("None");
  return [day(one.first_seen), h("small", `to ${day(one.last_seen)}`)];
}

function knownBy({ identifiers, values }) {
  const more = values.filter((value) => !identifiers.includes(value));
  return [
    identifiers.map((name) => h("p", name)),
    more.length > 0 && h("small", `In their memories: ${more.join(", ")}`),
  ];
}

/** People as the search gives them, with what tells namesakes apart. */
export function peopleTable(people, choose, label = "Choose") {
  const columns = {
    Person: (one) => [
      idOf(one.subject),
      one.twins.length > 0 && h("small.flag", "Nearly the same: ", idsOf(one.twins)),
    ],
    "Known by": (one) => knownBy(one),
    Match: (one) => [
      one.registered ? badge("Registered", "info") : badge("Possibly", "warn"),
      one.matched.map((name) => h("small", name)),
    ],
    Memories: (one) => number(one.memories),
    Active: (one) => h("span.nowrap", activity(one)),
    Actions: (one) => toolbar(button(label, () => choose(one), "small")),
  };
  return table(columns, people, { none: empty("Nobody found", NOBODY) });
}

const WITHOUT_A_PERSON = {
  "Mentions only":
    "No record of their own? Cover only the places where other people's memories mention those words.",
  "Decide later": "Not sure? The deadline runs, and the request stays open until you choose.",
};

/** People whom the words miss by one letter. Those words may be someone else's, so they are not taken along. */
function similarPart(found, choose) {
  function chooseDespiteSlip(one) {
    const { subject, identifiers } = meaning(found, one);
    choose({ subject, identifiers: identifiers.filter((words) => !one.matched.includes(words)) });
  }
  const people = found.similar.map((one) => ({ ...one, registered: false }));
  return section(
    "Did you mean one of these? One letter differs",
    peopleTable(people, chooseDespiteSlip),
  );
}

/** What a search found. `without` is the label of the button that chooses nobody, if that is allowed. */
export function foundView(found, choose, without) {
  return [
    peopleTable(found.subjects, (one) => choose(meaning(found, one))),
    found.similar.length > 0 && similarPart(found, choose),
    found.subjects.length > 0 && unmatchedNotice(found.unmatched),
    found.more &&
      notice("info", "More people match than are shown. Add an e-mail address or a number."),
    without &&
      toolbar(
        button(without, () => choose(meaning(found))),
        muted(WITHOUT_A_PERSON[without]),
      ),
  ];
}

/** Ask which of the people found is meant. Gives the choice, or undefined if the officer cancelled. */
export async function choosePerson(found, without) {
  let chosen;
  function choose(person) {
    chosen = person;
    body.closest("dialog").close();
  }
  const body = h("div.stack", foundView(found, choose, without));
  body.querySelectorAll("button").forEach(afterReading);
  await ask({ title: "Who is meant?", body, wide: true });
  return chosen;
}

/** Ask for the person of an action that needs one. */
export async function askWho(title) {
  async function run({ who }) {
    const found = await find([who]);
    if (found.subjects.length + found.similar.length === 0)
      throw new Problem(404, "Nobody found", NOBODY);
    return found;
  }
  const found = await ask({ title, body: findField(), confirm: "Find", run });
  return found && choosePerson(found);
}
