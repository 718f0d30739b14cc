// Find a person: what is held on them, who read it, and all that an officer can do about it.

import { call, may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { form, row, submit } from "../lib/forms.js";
import { keepHere, keptHere } from "../lib/kept.js";
import { go } from "../lib/navigation.js";
import {
  badge,
  button,
  card,
  empty,
  figures,
  heading,
  muted,
  notice,
  paged,
  region,
  table,
  tokenText,
  toolbar,
} from "../lib/ui.js";
import { KINDS, day, memories, moment, number } from "../lib/words.js";
import { correct, hold, restrict } from "./actions.js";
import { askForNewId, choicesCard } from "./choices.js";
import { ONLY_MENTIONS, erase, previewOf } from "./erase.js";
import { exportOf, showExport } from "./export.js";
import { find, findField, foundView, idOf, meaning, twinsNotice } from "./finding.js";
import { HOLDS, RESTRICTIONS, inForce, liftableTable } from "./holds.js";
import { identifiersCard } from "./identifiers.js";
import { readersTable, showReceipt } from "./receipt.js";

const MEMORY_COLUMNS = {
  Date: (one) => h("span.nowrap", day(one.occurred_at)),
  Memory: (one) => [one.shared && [badge("Shared"), " "], tokenText(one.text)],
  Kind: (one) => KINDS[one.kind],
};
const CORRECTION_COLUMNS = {
  When: (one) => moment(one.at),
  By: (one) => one.by,
  Changed: (one) => memories(one.memories),
};

export default function personPage() {
  const advice = "A name and an e-mail address are enough. Looking changes nothing, and is logged.";
  const result = region((view) => view(), card(null, null, empty("Look someone up", advice)));

  function search(who) {
    keepHere({ who });
    return result.reload(() => peopleView(who));
  }

  /** After a reload, `chosen` is the id of the person who was open. They are looked up anew. */
  async function peopleView(who, chosen) {
    const found = await find([who]);
    const foundAs = (subject) => found.subjects.find((one) => one.subject === subject);
    function viewOf(person) {
      const view = person.subject ? personView : mentionsView;
      const changed = () => result.reload(() => viewOf(person));
      return view(person, {
        twins: foundAs(person.subject)?.twins,
        back: () => search(who),
        changed,
      });
    }
    function choose(person) {
      keepHere({ who, chosen: person.subject });
      return result.reload(() => viewOf(person));
    }
    if (foundAs(chosen)) return viewOf(meaning(found, foundAs(chosen)));
    return card(
      "Who is meant?",
      null,
      foundView(found, choose, may("erase", "export") && "Mentions only"),
      may("hold") && !found.subjects.some((one) => one.registered) && inAdvance,
    );
  }

  async function chooseInAdvance() {
    const subject = await askForNewId();
    if (subject)
      await result.reload(async () => choicesCard(subject, ["Choices of ", idOf(subject)]));
  }
  const inAdvance = toolbar(
    button("Record a choice", chooseInAdvance),
    muted("Someone can opt out or agree before anything is held on them."),
  );

  const last = keptHere() ?? {};
  if (last.who) result.reload(() => peopleView(last.who, last.chosen));
  const box = form(({ who }) => search(who), row(findField(last.who), submit("Find")));
  return [
    heading(
      "Find a person",
      "See what is held on someone, then export, correct, restrict or erase it.",
    ),
    card(null, null, box),
    result,
  ];
}

const exportButton = (person) =>
  may("export") && button("Export", () => showExport(exportOf(person)));
const eraseButton = (person, changed) =>
  may("erase") && button("Erase…", () => erase(person, changed), "risky");

async function mentionsView(person, { back, changed }) {
  const preview = may("erase") && (await previewOf(person));
  return card(
    `Mentions of ${person.identifiers.join(", ")}`,
    [button("Back", back), exportButton(person), eraseButton(person, changed)],
    notice("warn", ONLY_MENTIONS),
    preview &&
      figures(
        ["Mentions", preview.stores.mentions.count],
        ["Kept under a legal hold", preview.kept.length],
      ),
  );
}

async function theirs(kind, subject) {
  if (!may("hold")) return [];
  const all = await inForce(kind);
  return all.filter((one) => one.subject === subject);
}

async function personView(person, { twins, back, changed }) {
  const { subject } = person;
  let overview;
  try {
    overview = await call("POST /v1/subjects/overview", { subject });
  } catch (error) {
    if (error.status !== 404) throw error;
    return card(
      null,
      null,
      empty("This person is no longer known", "See Erasures for the receipt."),
    );
  }
  const [holds, restrictions] = await Promise.all([
    theirs(HOLDS, subject),
    theirs(RESTRICTIONS, subject),
  ]);
  const act = (label, run) => button(label, () => run(subject).finally(changed));
  function forget(identifier) {
    person.identifiers = person.identifiers.filter((one) => one !== identifier);
    return changed();
  }
  const title = [
    idOf(subject),
    holds.length > 0 && [" ", badge("Legal hold", "warn")],
    restrictions.length > 0 && [" ", badge("Restricted", "info")],
  ];
  const actions = [
    button("Back", back),
    exportButton(person),
    may("erase") && act("Correct", correct),
    may("hold") && [
      restrictions.length === 0 && act("Restrict", restrict),
      act("Place a hold", hold),
    ],
    eraseButton(person, changed),
  ];
  const tiles = figures(
    ["Their own memories", number(overview.own_memories)],
    ["Shared with others", number(overview.shared_memories)],
  );
  return [
    card(title, actions, overview.erasures.map(pendingNotice), twinsNotice(twins), tiles),
    holds.length > 0 && card(HOLDS.title, null, liftableTable(HOLDS, holds, changed)),
    restrictions.length > 0 &&
      card(RESTRICTIONS.title, null, liftableTable(RESTRICTIONS, restrictions, changed)),
    may("hold") && overview.erasures.length === 0 && choicesCard(subject),
    may("export") && identifiersCard(subject, forget),
    may("export") && memoriesCard(subject),
    overview.corrections.length > 0 &&
      card("Corrections", null, table(CORRECTION_COLUMNS, overview.corrections)),
    may("audit") && readersCard(subject),
  ];
}

function pendingNotice({ id, status }) {
  const words =
    status === "held" ? "Their erasure waits for a legal hold. " : "Their erasure is running. ";
  return notice(
    "warn",
    words,
    may("erase") && button("Show the receipt", () => showReceipt(id), "link"),
  );
}

/** The memories are shown on request only, because whoever sees them is listed among their readers. */
function memoriesCard(subject) {
  async function load(cursor) {
    const page = await call("POST /v1/subjects/memories", { subject, cursor });
    const damaged =
      page.damaged.length > 0 && notice("bad", `${memories(page.damaged.length)} did not open.`);
    return [
      [damaged, table(MEMORY_COLUMNS, page.memories, { none: muted("There are none.") })],
      page.next_cursor,
    ];
  }
  const list = paged(
    load,
    muted("They hold real values, so you will be listed among those who read them."),
  );
  return card("Memories", button("Show the memories", list.restart, "small"), list);
}

function readersCard(subject) {
  const readers = region(async () =>
    readersTable((await call("GET /v1/audit/readers", { subject })).readers),
  );
  return card(
    "Who read this person's data",
    button("See each access", () => go("audit/log", { subject }), "small"),
    readers,
  );
}
