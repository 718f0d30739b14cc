// An erasure: its preview, what the officer adds to it, and her confirmation.

import { call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { checkField } from "../lib/forms.js";
import { forgetSearches } from "../lib/kept.js";
import { bullets, figures, muted, notice, region, section } from "../lib/ui.js";
import { KINDS, count, day, memories } from "../lib/words.js";
import { NOBODY, choiceOf, peopleTable, twinsNotice, unmatchedNotice } from "./finding.js";
import { showReceipt } from "./receipt.js";

export const ONLY_MENTIONS =
  "Mentions only: this covers those words in other people's memories, and nobody's own memories.";

// The lists of a preview from which the officer may add words, each with its title and advice.
const OFFERS = {
  suggested_identifiers: ["Are these theirs too?", "These appear in their memories."],
  close: ["Close spellings", "These look like their name, but may be someone else's."],
  ordinary: [
    "Ordinary words",
    "These were registered for them, but may mean something else in other text.",
  ],
};

export const previewOf = (person) => call("POST /v1/erasures", { ...person, dry_run: true });
const ownCount = (preview) =>
  Object.keys(KINDS).reduce((sum, kind) => sum + preview.stores[kind].count, 0);

function endingNotice(requests) {
  const others = requests.filter((one) => one.type !== "erasure");
  if (others.length === 0) return null;
  const describe = (one) =>
    `The ${one.type} request ${one.reference ?? ""} received on ${day(one.received)}`;
  return notice(
    "warn",
    h("strong", "This ends open requests. Answer them first"),
    bullets(others.map(describe)),
  );
}

function whatStays({ twins, namespaced }) {
  const left = namespaced.left.length;
  return [
    twinsNotice(twins),
    left > 0 &&
      notice("warn", `${memories(left)} with this id stay: they are filed under someone else.`),
  ];
}

function previewView(preview) {
  const { mentions, generalisations } = preview.stores;
  const fateOfShared =
    preview.kept.length > 0 ? "who loses that too once no hold keeps it" : "who loses that too";
  return [
    figures(
      ["Their memories to destroy", ownCount(preview)],
      ["Mentions to clear elsewhere", mentions.count],
      ["Kept under a legal hold", preview.kept.length, preview.kept.length ? "warn" : ""],
    ),
    !preview.subject_found && notice("warn", ONLY_MENTIONS),
    endingNotice(preview.open_requests),
    ...whatStays(preview),
    unmatchedNotice(preview.unmatched),
    ...preview.notices.map((text) => notice("warn", text)),
    preview.identifiers?.length > 0 &&
      h("p", muted("Looked for: "), preview.identifiers.join(", ")),
    preview.mentions === "mentions not searched" &&
      notice(
        "warn",
        "Other people's memories were not searched, because no name, address or number is known for this person.",
      ),
    preview.mentions === "searched in part" &&
      notice(
        "info",
        "The preview searched only a part of the store. The erasure searches all of it.",
      ),
    preview.shared_with_others > 0 &&
      notice(
        "warn",
        `They share ${memories(preview.shared_with_others)} with someone else, ${fateOfShared}.`,
      ),
    generalisations.count > 0 &&
      notice(
        "info",
        `${count(generalisations.count, "general insight")} drawn from several people will return to review.`,
      ),
    preview.kept.length > 0 &&
      notice(
        "warn",
        "What a hold keeps is hidden from every agent, and is erased when the hold is lifted.",
      ),
    preview.matched.length > 0 &&
      section(
        "These words would be cut. Check that none is another person",
        bullets(preview.matched.map((one) => `${one.value} · in ${memories(one.memories)}`)),
      ),
  ];
}

/** Boxes for the words that a preview offers. Each word is offered once, and stays when the preview changes. */
function offeredWords(onchange) {
  const element = h("div.stack");
  const sections = {};
  const offered = new Set();
  function add(preview) {
    for (const [list, [title, advice]] of Object.entries(OFFERS)) {
      for (const { value, memories: n } of preview[list]) {
        if (offered.has(value)) continue;
        offered.add(value);
        sections[list] ??= element.appendChild(
          section(
            title,
            h("small", `${advice} What you tick is cleared from everyone's memories.`),
          ),
        );
        sections[list].append(
          checkField([value, muted(` · in ${memories(n)}`)], "also", { value, onchange }),
        );
      }
    }
  }
  const ticked = () => [...element.querySelectorAll(":checked")].map((box) => box.value);
  return { element, add, ticked };
}

function sayItMayHaveBegun(error) {
  if (error.isUnanswered)
    error.message += " The erasure may have begun: if so, Erasures has its receipt.";
  throw error;
}

/** Preview, confirm, then follow the erasure to its receipt. `begin(fields)` starts it. */
export async function erase(person, ended, begin = (fields) => call("POST /v1/erasures", fields)) {
  const first = await previewOf(person);
  if (first.status === "not_found" && first.close.length === 0) {
    await ask({ title: "Nothing to erase", body: [NOBODY, ...whatStays(first)], cancel: "Close" });
    return false;
  }
  const words = offeredWords(() => preview.reload());
  words.add(first);
  const wanted = () => ({ ...person, identifiers: [...person.identifiers, ...words.ticked()] });
  const preview = region(async () => {
    const next = await previewOf(wanted());
    words.add(next);
    return previewView(next);
  }, previewView(first));

  let instead;
  function switchTo(other) {
    instead = choiceOf(other, person.identifiers);
    preview.closest("dialog").close();
  }
  const offered = person.subject ? [] : first.people;
  const receipt = await ask({
    title: person.subject
      ? `Erase ${person.subject}`
      : `Erase mentions of ${person.identifiers[0]}`,
    body: [
      preview,
      offered.length > 0 &&
        section("Is one of these the person?", peopleTable(offered, switchTo, "Preview theirs")),
      words.element,
      checkField(h("strong", "I understand that this cannot be undone"), "understood", {
        required: true,
      }),
    ],
    confirm: "Erase for good",
    danger: true,
    wide: true,
    run: () => begin({ ...wanted(), wait: 0 }).catch(sayItMayHaveBegun),
  });
  if (receipt) {
    forgetSearches(); // a search or a filter of this tab may name the person
    return showReceipt(receipt.id, ended);
  }
  return instead && erase(instead, ended, begin);
}
