// What an officer does to a person's data. Each step shows what will happen, and asks first.

import { Problem, call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { checkField, textField } from "../lib/forms.js";
import { bullets, figures, muted, notice, region, section, toast } from "../lib/ui.js";
import { KINDS, count, memories, sentence } from "../lib/words.js";
import { showReceipt } from "./receipt.js";

export const SUBJECT_HINT = "The id under which your agents know them, such as a customer number.";
export const IDENTIFIERS_HINT = "One on each line. They find the person in other people's memories.";
export const NOBODY = "Nothing matches this person. Check the spelling of the id and of each name, address and number.";

export const ONLY_MENTIONS =
  "No person was found by id, so this covers only mentions of those names, addresses and numbers. With their id, it covers their own memories whole.";

export const previewOf = (person) => call("POST /v1/erasures", { ...person, dry_run: true });
export const ownCount = (preview) => Object.keys(KINDS).reduce((sum, kind) => sum + preview.stores[kind].count, 0);

function previewView(preview) {
  const { mentions, generalisations } = preview.stores;
  return [
    figures(
      ["Their memories to destroy", ownCount(preview)],
      ["Mentions to clear elsewhere", mentions.count],
      ["Kept under a legal hold", preview.kept.length, preview.kept.length ? "warn" : ""],
    ),
    !preview.subject_found && notice("warn", ONLY_MENTIONS),
    preview.identifiers?.length > 0 && h("p", muted("Looked for: "), preview.identifiers.join(", ")),
    preview.mentions === "mentions not searched" &&
      notice(
        "warn",
        "Other people's memories were not searched, because no name, address or number is known for this person.",
      ),
    preview.mentions === "searched in part" &&
      notice("info", "The preview searched only a part of the store. The erasure searches all of it."),
    preview.shared_with_others > 0 &&
      notice("warn", `This includes ${memories(preview.shared_with_others)} shared with someone else.`),
    generalisations.count > 0 &&
      notice(
        "info",
        `${count(generalisations.count, "general insight")} drawn from several people will return to review.`,
      ),
    preview.kept.length > 0 &&
      notice("warn", "What a hold keeps is hidden from every agent, and is erased when the hold is lifted."),
    preview.matched.length > 0 &&
      section(
        "These words would be cut. Check that none is another person",
        bullets(preview.matched.map((one) => `${one.value} · in ${memories(one.memories)}`)),
      ),
  ];
}

/** Preview, confirm, then follow the erasure to its receipt. `begin(identifiers)` starts it. */
export async function erase(person, ended, begin) {
  const first = await previewOf(person);
  if (first.status === "not_found")
    return void (await ask({ title: "Nothing to erase", body: NOBODY, cancel: "Close" }));
  const suggested = first.suggested_identifiers.map(({ value, type, memories: n }) =>
    checkField([value, muted(` · ${sentence(type.toLowerCase())}, in ${memories(n)}`)], "also", {
      value,
      onchange: () => preview.reload(),
    }),
  );
  const identifiers = () => [
    ...person.identifiers,
    ...suggested
      .map((one) => one.control)
      .filter((box) => box.checked)
      .map((box) => box.value),
  ];
  const preview = region(
    async () => previewView(await previewOf({ ...person, identifiers: identifiers() })),
    previewView(first),
  );
  const body = [
    preview,
    suggested.length > 0 &&
      section(
        "Are these theirs too?",
        h(
          "small",
          "These appear in their memories. Tick only their own: what you tick is cleared from everyone's memories.",
        ),
        suggested,
      ),
    checkField(h("strong", "I understand that this cannot be undone"), "understood", { required: true }),
  ];
  begin ??= (all) => call("POST /v1/erasures", { ...person, identifiers: all, wait: 0 });
  const title = `Erase ${person.subject ?? person.identifiers[0]}`;
  const receipt = await ask({
    title,
    body,
    confirm: "Erase for good",
    danger: true,
    wide: true,
    run: () => begin(identifiers()),
  });
  return receipt && showReceipt(receipt.id, ended);
}

export async function correct(
  subject,
  apply = (correction) => call("POST /v1/rectifications", { subject, ...correction }),
) {
  const body = [
    textField("Wrong words", "wrong", { required: true, hint: "Such as an old address or a misspelled name." }),
    textField("Right words", "right", { required: true }),
  ];
  async function check(correction) {
    const preview = await call("POST /v1/rectifications", { subject, ...correction, dry_run: true });
    if (preview.status === "not_found")
      throw new Problem(404, "Nothing to correct", "None of their memories holds those words. Check the spelling.");
    return { correction, preview };
  }
  const checked = await ask({ title: `Correct the data of ${subject}`, body, confirm: "Preview", run: check });
  if (!checked) return false;
  const { corrected, in_review: doubtful, readers } = checked.preview;
  const effect = [
    `“${checked.correction.wrong}” becomes “${checked.correction.right}” in ${memories(corrected.length)}.`,
    doubtful.length > 0 && `${memories(doubtful.length)} made from them will go to the review queue.`,
    readers.length > 0 &&
      notice("info", `Tell those who were given the wrong data: ${readers.map((one) => one.principal).join(", ")}.`),
  ];
  const done = await ask({
    title: "Confirm the correction",
    body: effect,
    confirm: "Correct",
    run: () => apply(checked.correction),
  });
  if (done) toast(`Corrected ${memories(done.corrected.length)}.`);
  return done;
}

const whom = (subject) =>
  subject === undefined && textField("Person's id", "subject", { required: true, hint: SUBJECT_HINT });

export function restrict(subject, apply = (values) => call("POST /v1/restrictions", { subject, ...values })) {
  const body = [
    "Their memories are kept, but no agent can read, change or add to them until you lift the restriction.",
    whom(subject),
  ];
  async function run(values) {
    const placed = await apply(values);
    if (placed.status === "not_found") throw new Problem(404, "Nobody found", NOBODY);
    toast(`Restricted ${memories(placed.memories)}.`);
  }
  return ask({ title: subject ? `Restrict ${subject}` : "Restrict a person's data", body, confirm: "Restrict", run });
}

export function hold(subject) {
  const body = [
    "While a hold lasts, nothing destroys their memories: no deletion, expiry or erasure.",
    whom(subject),
    textField("Reason", "reason", { required: true, hint: "Such as the number of the case." }),
  ];
  async function run(values) {
    const placed = await call("POST /v1/holds", { subject, ...values });
    toast(
      placed.memories
        ? `The hold keeps ${memories(placed.memories)}.`
        : "The hold is placed, but nothing is held under that id yet. Check its spelling.",
    );
  }
  return ask({
    title: subject ? `Place a legal hold on ${subject}` : "Place a legal hold",
    body,
    confirm: "Place the hold",
    run,
  });
}
