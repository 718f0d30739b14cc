// Correct, restrict and hold one person's data. Each step shows what will happen, and asks first.

import { Problem, call, session } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { textField } from "../lib/forms.js";
import { muted, notice, section, table, toast, tokenText } from "../lib/ui.js";
import { memories } from "../lib/words.js";
import { NOBODY } from "./finding.js";

const WHOLE_ADDRESS =
  "To change an address, a link or a compound name, give all of it as the wrong words.";
const STAYS = `Stays as it is. ${WHOLE_ADDRESS}`;
const ONLY_IN_ADDRESSES = `Those words stand only inside an address, a link or a compound name. ${WHOLE_ADDRESS}`;
const NOT_THERE = "None of their memories holds those words. Check the spelling.";
const CHANGE_COLUMNS = {
  Now: (one) => tokenText(one.before),
  Afterwards: (one) => (one.applied === false ? muted(STAYS) : tokenText(one.after)),
};

/** The gateway gives the words of a change only to someone who may export. */
function changesPart(title, changes) {
  const readable = changes.filter((one) => one.before);
  return readable.length > 0 && section(title, table(CHANGE_COLUMNS, readable));
}

export async function correct(
  subject,
  apply = (correction) => call("POST /v1/rectifications", { subject, ...correction }),
) {
  const body = [
    textField("Wrong words", "wrong", {
      required: true,
      hint: "Such as an old address or a misspelled name.",
    }),
    textField("Right words", "right", { required: true }),
  ];
  async function check(correction) {
    const preview = await call("POST /v1/rectifications", {
      subject,
      ...correction,
      dry_run: true,
    });
    if (preview.status === "not_found")
      throw new Problem(
        404,
        "Nothing to correct",
        preview.changes.length > 0 ? ONLY_IN_ADDRESSES : NOT_THERE,
      );
    return { correction, preview };
  }
  const checked = await ask({
    title: `Correct the data of ${subject}`,
    body,
    confirm: "Preview",
    run: check,
  });
  if (!checked) return false;
  const { correction, preview } = checked;
  const readers = preview.readers.map((one) => one.principal);
  const effect = [
    `“${correction.wrong}” becomes “${correction.right}” in ${memories(preview.corrected.length)}.`,
    changesPart("In their memories", preview.changes),
    changesPart("In what they are known by", preview.identifiers),
    preview.in_review.length > 0 &&
      `${memories(preview.in_review.length)} made from them will go to the review queue.`,
    readers.length > 0 &&
      notice("info", `Tell those who were given the wrong data: ${readers.join(", ")}.`),
  ];
  const run = () => apply(correction);
  const done = await ask({
    title: "Confirm the correction",
    body: effect,
    confirm: "Correct",
    wide: true,
    run,
  });
  if (done) toast(`Corrected ${memories(done.corrected.length)}.`);
  return done;
}

export function restrict(subject, apply = () => call("POST /v1/restrictions", { subject })) {
  const body =
    "Their memories are kept, but no agent can read, change or add to them until you lift the restriction.";
  async function run() {
    const placed = await apply();
    if (placed.status === "not_found") throw new Problem(404, "Nobody found", NOBODY);
    toast([`Restricted ${memories(placed.memories)}.`, ...placed.notices].join(" "));
  }
  return ask({ title: `Restrict ${subject}`, body, confirm: "Restrict", run });
}

export async function hold(subject) {
  const theirHolds = async () =>
    (await call("GET /v1/holds")).holds.filter((one) => one.subject === subject);
  const before = new Set((await theirHolds()).map((one) => one.id));
  const isMine = (one) => !before.has(one.id) && one.placed_by === session.me.name;
  const body = [
    "While a hold lasts, nothing destroys their memories: no deletion, expiry or erasure.",
    textField("Reason", "reason", { required: true, hint: "Such as the number of the case." }),
  ];
  async function run({ reason }) {
    // After a lost answer the hold is there. A second one would outlast the lifting of the first.
    if ((await theirHolds()).some(isMine)) return toast("The hold is in place.");
    const placed = await call("POST /v1/holds", { subject, reason });
    toast([`The hold keeps ${memories(placed.memories)}.`, ...placed.notices].join(" "));
  }
  return ask({ title: `Place a legal hold on ${subject}`, body, confirm: "Place the hold", run });
}
