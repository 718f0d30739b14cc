// The register of people's requests, earliest deadline first.

import { Problem, call, may, surely } from "../lib/api.js";
import { ask, panel } from "../lib/dialog.js";
import { h, saveJson } from "../lib/dom.js";
import { checkField, row, selectField, textField } from "../lib/forms.js";
import { keepHere, keptHere } from "../lib/kept.js";
import {
  badge,
  bullets,
  button,
  card,
  choices,
  empty,
  facts,
  figures,
  heading,
  muted,
  prose,
  region,
  section,
  table,
  toast,
  toolbar,
} from "../lib/ui.js";
import { count, day, moment } from "../lib/words.js";
import { correct, restrict } from "./actions.js";
import { erase } from "./erase.js";
import { exportOf, showExport } from "./export.js";
import { choosePerson, find, meaning, whoField } from "./finding.js";
import { holdsInWords, showReceipt } from "./receipt.js";

const TYPES = {
  erasure: "Erase my data",
  access: "Send me my data",
  rectification: "Correct my data",
  restriction: "Stop using my data",
};
const START = {
  erasure: "Preview the erasure",
  access: "Prepare the export",
  rectification: "Make the correction",
  restriction: "Restrict their data",
};
const NEEDS = { erasure: "erase", access: "export", rectification: "erase", restriction: "hold" };
const CLOSED = {
  done: "Done",
  refused: "Refused",
  nothing_held: "Nothing held",
  superseded: "Ended by erasure",
};
const ERASED = "{{ERASED}}"; // where someone else's erasure has cut a shared name out of a request
export const SOON_DAYS = 7;

export default function requestsPage() {
  let showing = keptHere() ?? "open";
  const list = region(async () => {
    const { requests } = await call("GET /v1/requests", { all: true });
    const open = requests.filter((one) => one.status === "open");
    const closed = requests
      .filter((one) => one.status !== "open")
      .sort((a, b) => Date.parse(b.closed_at) - Date.parse(a.closed_at));
    const late = open.filter((one) => one.late).length;
    const soon = open.filter((one) => !one.late && one.days_left <= SOON_DAYS).length;
    const rows = region(async () =>
      requestTable(showing === "open" ? open : closed, showing, list.reload),
    );
    const filter = choices(
      "Which requests",
      { open: "Open", closed: "Closed" },
      showing,
      (value) => ((showing = value), keepHere(value), rows.reload()),
    );
    return [
      figures(
        ["Late", late, late ? "bad" : ""],
        [`Due within ${SOON_DAYS} days`, soon, soon ? "warn" : ""],
        ["Open", open.length],
        ["Closed", closed.length],
      ),
      card("Register", filter, rows),
    ];
  });
  const add = button("New request", async () => (await register()) && list.reload(), "primary");
  return [
    heading(
      "Requests",
      "What people have asked you to do with their data. Each is due one month after it came.",
      add,
    ),
    list,
    h(
      "small",
      prose("Many requests in a spreadsheet? An admin adds them with `memwarden request import`."),
    ),
  ];
}

const isWhole = (name) => !name.includes(ERASED);
const knownBy = (one) => one.identifiers.filter(isWhole);

/** The person's id, if the request has one. */
function idOf({ subject }) {
  if (subject && !isWhole(subject)) return muted("Id cut by someone else's erasure");
  return subject;
}

const nameOf = (one) => idOf(one) ?? knownBy(one)[0] ?? muted("No longer kept");
const coversMentions = (type) => type === "erasure" || type === "access";

/** Whom a request means. The officer chooses, unless it has an id and nobody else is known by its words. */
async function personOf(one) {
  const identifiers = knownBy(one);
  if (one.subject?.includes(ERASED)) return { subject: one.subject, identifiers };
  const found = await find([one.subject, ...identifiers]);
  const known = found.subjects.filter((person) => person.registered);
  if (known.length === 1 && known[0].subject === one.subject)
    return { subject: one.subject, identifiers };
  const chosen = await choosePerson(found, coversMentions(one.type) && "Mentions only");
  if (chosen?.subject)
    chosen.identifiers = chosen.identifiers.filter((name) => name !== one.subject);
  return chosen;
}

function standing(one) {
  if (one.status === "done" && one.mentions_only)
    return badge(one.late ? "Mentions only, late" : "Mentions only", "warn");
  if (one.status !== "open")
    return badge(
      CLOSED[one.status] + (one.late ? ", late" : ""),
      one.late ? "warn" : one.status === "done" ? "good" : "",
    );
  if (one.late) return badge(`${count(-one.days_left, "day")} late`, "bad");
  return badge(
    one.days_left ? `${count(one.days_left, "day")} left` : "Due today",
    one.days_left <= SOON_DAYS ? "warn" : "",
  );
}

export function requestTable(requests, showing, changed) {
  const columns = {
    Person: (one) => [
      h("strong", nameOf(one)),
      one.subject && knownBy(one).length > 0 && h("small", knownBy(one)[0]),
    ],
    "Asks for": (one) => [
      TYPES[one.type],
      one.erasure?.status === "held" && h("small", "Waits for a legal hold"),
    ],
    Reference: (one) => one.reference ?? muted("None"),
    Received: (one) => day(one.received),
    Deadline: (one) => [day(one.deadline), one.extended_months > 0 && h("small", "Extended")],
    Status: standing,
  };
  const none = empty(
    `No ${showing} requests`,
    "When someone asks to see, correct or erase their data, add it with New request to track its deadline.",
  );
  return table(columns, requests, { open: (one) => openRequest(one, changed), none });
}

function register() {
  const body = [
    selectField("They ask", "type", TYPES),
    whoField(),
    row(
      textField("Received on", "received", { type: "date", hint: "Leave empty for today." }),
      textField("Your reference", "reference", { hint: "Such as DSR-17." }),
    ),
  ];
  async function run({ who, ...values }) {
    const found = await find([who]);
    let person = meaning(found);
    if (found.subjects.length > 0) person = await choosePerson(found, "Decide later");
    if (!person)
      throw new Problem(409, "Not registered yet", "Choose the person, or decide later.");
    const { subject, identifiers } = person;
    const added = await call("POST /v1/requests", { ...values, subject, identifiers });
    toast(
      added.added
        ? `Registered. It is due on ${day(added.deadline)}.`
        : "This request was already registered.",
    );
  }
  return ask({ title: "New request", body, confirm: "Register", run });
}

const current = ({ id }) => call("GET /v1/requests/{id}", { id });
const isUnchanged = (then, now) => then.status === now.status && then.deadline === now.deadline;

/** Close a request with this status. If the answer is lost, the register tells whether it was. */
function closeAs(status, one, route, fields) {
  const isClosed = async () => (await current(one)).status === status;
  return surely(() => call(route, { id: one.id, ...fields }), isClosed);
}

function openRequest(one, changed) {
  async function work(run) {
    // Even a cancelled step may have changed the request, if its answer was lost.
    if (!(await run(one)) && isUnchanged(one, await current(one))) return;
    shown.close();
    changed();
  }
  const act = (label, run, style) => button(label, () => work(run), style);
  const actions = [
    may(NEEDS[one.type]) && act(START[one.type], (request) => fulfil(request, changed), "primary"),
    !one.late && one.extended_months < 2 && act("Extend the deadline", extend),
    act("Nothing is held", closeAsEmpty),
    act("Refuse", refuse, "risky"),
  ];
  const shown = panel(
    TYPES[one.type],
    facts({
      Status: standing(one),
      Person: idOf(one) ?? (one.status === "open" && "Not chosen yet"),
      "Known by": knownBy(one).join(", "),
      Reference: one.reference,
      Received: day(one.received),
      Deadline: day(one.deadline),
      "Waits for":
        one.holds.length > 0 && region(async () => (await holdsInWords(one.holds)).join("; ")),
      "Registered by": one.registered_by,
      Closed: one.closed_at && moment(one.closed_at),
    }),
    one.reasons.length > 0 &&
      section(
        "Reasons given",
        bullets(
          one.reasons.map(
            (given) => `${given.for === "extended" ? "Extended" : "Refused"}: ${given.reason}`,
          ),
        ),
      ),
    toolbar(
      one.status === "open" && actions,
      one.status === "done" &&
        one.type === "access" &&
        (one.subject || one.identifiers.length > 0) &&
        may("export") &&
        button("Export again", () => exportAgain(one)),
      one.erasure && button("Show the receipt", () => showReceipt(one.erasure.id)),
    ),
  );
}

async function exportAgain(one) {
  const person = await personOf(one);
  if (person) await showExport(exportOf(person));
}

async function fulfil(one, changed) {
  const person = await personOf(one);
  if (!person) return false;
  async function run({ subject, ...fields }) {
    if (subject !== one.subject) fields.subject = subject;
    const answer = await call("POST /v1/requests/{id}/fulfil", { id: one.id, ...fields });
    return answer.result;
  }
  const { subject } = person;
  async function newErasure() {
    const { erasure } = await current(one);
    return erasure?.id !== one.erasure?.id && erasure;
  }
  if (one.type === "erasure")
    return erase(person, changed, (fields) => surely(() => run(fields), newErasure));
  if (one.type === "rectification")
    return correct(subject, (correction) => run({ subject, correction }));
  if (one.type === "restriction") return restrict(subject, () => run({ subject }));
  if (subject?.includes(ERASED)) return exportAtOnce(() => run({ ...person, others: "mask" }));
  async function close(options) {
    await run({ ...person, ...options });
    shown.close();
    await changed();
  }
  const shown = await showExport(exportOf(person), close);
  return shown;
}

/** Only the register still knows whom this request means, so it can be exported only by fulfilling it. */
async function exportAtOnce(fulfilRequest) {
  const body =
    "This downloads all that is held on the person and closes the request. Check the file yourself.";
  async function run() {
    const { notices, ...theirs } = await fulfilRequest();
    saveJson(`${theirs.file_name}.json`, theirs);
    toast(notices.join(" ") || "The request is closed.");
  }
  return ask({ title: "Prepare the export", body, confirm: "Download and close", run });
}

function extend(one) {
  const totals =
    one.extended_months === 0 ? { 1: "One month", 2: "Two months" } : { 2: "One more month" };
  const body = [
    "Tell the person the reason before the present deadline passes.",
    selectField("By", "total", totals),
    textField("Reason", "reason", { rows: 3, required: true }),
  ];
  async function run({ total, reason }) {
    // The total is sent, and not the step, so that a retry cannot extend twice.
    const fields = { id: one.id, reason, extended_months: Number(total) };
    const extended = await call("POST /v1/requests/{id}/extend", fields);
    toast(`Extended. It is now due on ${day(extended.deadline)}.`);
  }
  return ask({ title: "Extend the deadline", body, confirm: "Extend the deadline", run });
}

function refuse(one) {
  const body = [
    "Tell the person the reason, and that they may complain.",
    textField("Reason", "reason", { rows: 3, required: true }),
  ];
  const run = ({ reason }) => closeAs("refused", one, "POST /v1/requests/{id}/refuse", { reason });
  return ask({
    title: "Refuse the request",
    body,
    confirm: "Refuse the request",
    danger: true,
    run,
  });
}

function closeAsEmpty(one) {
  const someoneElse = Object.assign(checkField("I have checked: that is someone else", "sure"), {
    hidden: true,
  });
  const body = [
    "Check the spelling first. The request closes only if nothing matches, and the register then forgets who asked.",
    someoneElse,
  ];
  function offerToGoOn(error) {
    if (error.status !== 409 || !error.message.includes("one letter")) throw error;
    someoneElse.hidden = false;
    const advice =
      "Something is held under a spelling that differs by one letter. Find a person shows whose.";
    throw new Problem(409, "It may be a typing mistake", advice);
  }
  function run({ sure }) {
    const fields = { nothing_held: true, mentions_only: Boolean(sure) };
    return closeAs("nothing_held", one, "POST /v1/requests/{id}/fulfil", fields).catch(offerToGoOn);
  }
  return ask({ title: "Nothing is held on this person", body, confirm: "Close the request", run });
}
