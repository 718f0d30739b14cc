// The register of people's requests, earliest deadline first.

import { call, may } from "../lib/api.js";
import { ask, panel } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { row, selectField, split, textField } from "../lib/forms.js";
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
  region,
  section,
  table,
  toast,
  toolbar,
} from "../lib/ui.js";
import { count, day, moment } from "../lib/words.js";
import { IDENTIFIERS_HINT, SUBJECT_HINT, correct, erase, restrict } from "./actions.js";
import { showExport } from "./export.js";
import { showReceipt } from "./receipt.js";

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
const CLOSED = { done: "Done", refused: "Refused", nothing_held: "Nothing held", superseded: "Ended by erasure" };
const ERASED = "{{ERASED}}"; // where someone else's erasure has cut a shared name out of a request
const SOON_DAYS = 7;

export default function requestsPage() {
  let showing = "open";
  const list = region(async () => {
    const { requests } = await call("GET /v1/requests", { all: true });
    const open = requests.filter((one) => one.status === "open");
    const closed = requests
      .filter((one) => one.status !== "open")
      .sort((a, b) => Date.parse(b.closed_at) - Date.parse(a.closed_at));
    const late = open.filter((one) => one.late).length;
    const soon = open.filter((one) => !one.late && one.days_left <= SOON_DAYS).length;
    const rows = region(async () => requestTable(showing === "open" ? open : closed, showing, list.reload));
    const filter = choices(
      "Which requests",
      { open: "Open", closed: "Closed" },
      showing,
      (value) => ((showing = value), rows.reload()),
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
    heading("Requests", "What people have asked you to do with their data. Each is due one month after it came.", add),
    list,
  ];
}

const nameOf = (one) => one.subject ?? one.identifiers[0] ?? muted("No longer kept");
const personOf = (one) => ({
  subject: one.subject ?? undefined,
  identifiers: one.identifiers.filter((name) => !name.includes(ERASED)),
});

function standing(one) {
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

function requestTable(requests, showing, changed) {
  const columns = {
    Person: (one) => [
      h("strong", nameOf(one)),
      one.subject && one.identifiers.length > 0 && h("small", one.identifiers[0]),
    ],
    "Asks for": (one) => [TYPES[one.type], one.erasure?.status === "held" && h("small", "Waits for a legal hold")],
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
    textField("Person's id", "subject", { hint: SUBJECT_HINT }),
    textField("Names, addresses and numbers", "identifiers", { rows: 3, hint: IDENTIFIERS_HINT }),
    row(
      textField("Received on", "received", { type: "date", hint: "Leave empty for today." }),
      textField("Your reference", "reference", { hint: "Such as DSR-17." }),
    ),
  ];
  async function run(values) {
    const added = await call("POST /v1/requests", { ...values, identifiers: split(values.identifiers) });
    toast(added.added ? `Registered. It is due on ${day(added.deadline)}.` : "This request was already registered.");
  }
  return ask({ title: "New request", body, confirm: "Register", run });
}

function openRequest(one, changed) {
  const act = (label, run, style) => button(label, async () => (await run(one)) && (shown.close(), changed()), style);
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
      Person: nameOf(one),
      "Also known by": one.identifiers.join(", "),
      Reference: one.reference,
      Received: day(one.received),
      Deadline: day(one.deadline),
      "Registered by": one.registered_by,
      Closed: one.closed_at && moment(one.closed_at),
    }),
    one.reasons.length > 0 &&
      section(
        "Reasons given",
        bullets(one.reasons.map((given) => `${given.for === "extended" ? "Extended" : "Refused"}: ${given.reason}`)),
      ),
    toolbar(
      one.status === "open" && actions,
      one.status === "done" &&
        one.type === "access" &&
        (one.subject || one.identifiers.length > 0) &&
        may("export") &&
        button("Export again", async () => showExport(await call("POST /v1/exports", personOf(one)), personOf(one))),
      one.erasure && button("Show the receipt", () => showReceipt(one.erasure.id)),
    ),
  );
}

async function fulfil(one, changed) {
  const run = async (fields) => (await call("POST /v1/requests/{id}/fulfil", { id: one.id, ...fields })).result;
  const person = personOf(one);
  if (one.type === "erasure") return erase(person, changed, (identifiers) => run({ identifiers, wait: 0 }));
  if (one.type === "rectification") return correct(one.subject, (correction) => run({ correction }));
  if (one.type === "restriction") return restrict(one.subject, run);
  const atOnce = one.subject?.includes(ERASED); // only the register still knows whom it means
  const body = [
    "This gathers all that is held on the person, with the real values.",
    atOnce ? "It closes the request, so download the data now." : "Close the request once you have handed it over.",
  ];
  const gather = () => (atOnce ? run({}) : call("POST /v1/exports", person));
  const found = await ask({ title: "Prepare the export", body, confirm: "Prepare it", run: gather });
  const close = button("Close the request", async () => (await run({}), shown.close(), changed()));
  const shown = found && showExport(found, person, !atOnce && close);
  return shown;
}

function withReason(route, one, title, intro, more = {}, ...fields) {
  const body = [intro, ...fields, textField("Reason", "reason", { rows: 3, required: true })];
  const run = ({ reason, months }) => call(route, { id: one.id, reason, months: months && Number(months) });
  return ask({ title, body, confirm: title, run, ...more });
}

function extend(one) {
  const months = selectField("By", "months", { 1: "One month", ...(one.extended_months === 0 && { 2: "Two months" }) });
  return withReason(
    "POST /v1/requests/{id}/extend",
    one,
    "Extend the deadline",
    "Tell the person the reason before the present deadline passes.",
    {},
    months,
  );
}

function refuse(one) {
  return withReason(
    "POST /v1/requests/{id}/refuse",
    one,
    "Refuse the request",
    "Tell the person the reason, and that they may complain.",
    { danger: true },
  );
}

function closeAsEmpty(one) {
  const body =
    "Check the spelling first. The request closes only if nothing matches, and the register then forgets who asked.";
  const run = () => call("POST /v1/requests/{id}/fulfil", { id: one.id, nothing_held: true });
  return ask({ title: "Nothing is held on this person", body, confirm: "Close the request", run });
}
