// Find a person: what is held on them, who read it, and all that an officer can do about it.

import { call, may } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { form, row, split, submit, textField } from "../lib/forms.js";
import { go } from "../lib/navigation.js";
import { badge, button, card, empty, figures, heading, muted, notice, region } from "../lib/ui.js";
import { NOBODY, ONLY_MENTIONS, SUBJECT_HINT, correct, erase, hold, ownCount, previewOf, restrict } from "./actions.js";
import { showExport } from "./export.js";
import { readersTable } from "./receipt.js";

export default function personPage() {
  const start = card(
    null,
    null,
    empty(
      "Look someone up",
      "You will see how much is held on them and who read it. Looking changes nothing, and is logged.",
    ),
  );
  const result = region(
    async (person) =>
      person.subject || person.identifiers.length ? personView(person, () => result.reload(person)) : start,
    start,
  );
  const search = form(
    ({ subject, identifiers }) => result.reload({ subject, identifiers: split(identifiers, ";") }),
    row(
      textField("Person's id", "subject", { wide: true, hint: SUBJECT_HINT }),
      textField("Names, addresses and numbers", "identifiers", {
        wide: true,
        hint: "Optional. Put a semicolon between them.",
      }),
      submit("Find"),
    ),
  );
  return [
    heading("Find a person", "See what is held on someone, then export, correct, restrict or erase it."),
    card(null, null, search),
    result,
  ];
}

async function personView(person, changed) {
  const { subject } = person;
  const standing = (route, name) =>
    subject && may("hold") && call(route).then((all) => all[name].some((one) => one.subject === subject));
  const [preview, held, restricted] = await Promise.all([
    may("erase") && previewOf(person),
    standing("GET /v1/holds", "holds"),
    standing("GET /v1/restrictions", "restrictions"),
  ]);
  if (preview.status === "not_found") return card(null, null, empty("Nobody found", NOBODY));
  const known = subject && preview.subject_found !== false;
  const act = (label, run) => button(label, async () => (await run(subject)) && changed());
  const actions = [
    may("export") && button("Export", async () => showExport(await call("POST /v1/exports", person), person)),
    known && may("erase") && act("Correct", correct),
    known && may("hold") && [!restricted && act("Restrict", restrict), act("Place a hold", hold)],
    may("erase") && button("Erase…", () => erase(person, changed), "risky"),
  ];
  const title = [
    subject ?? person.identifiers[0],
    held && [" ", badge("Legal hold", "warn")],
    restricted && [" ", badge("Restricted", "info")],
  ];
  const tiles =
    preview &&
    figures(
      [held ? "Memories outside the hold" : "Their memories", ownCount(preview)],
      ["Mentions elsewhere", preview.stores.mentions.count],
      ["Kept under a legal hold", preview.kept.length],
    );
  const names = preview.identifiers?.length > 0 && h("p", muted("Also known by: "), preview.identifiers.join(", "));
  return [
    card(title, actions, names, !known && notice("warn", ONLY_MENTIONS), tiles),
    known && may("audit") && readersCard(subject),
  ];
}

function readersCard(subject) {
  const readers = region(async () => readersTable((await call("GET /v1/audit/readers", { subject })).readers));
  return card(
    "Who read this person's data",
    button("See each access", () => go("audit/log", { subject }), "small"),
    readers,
  );
}
