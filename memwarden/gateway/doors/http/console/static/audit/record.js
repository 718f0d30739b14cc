// The record of processing (GDPR article 30), made from the policy and the data as they are.

import { purposeName } from "../desk/choices.js";
import { call } from "../lib/api.js";
import { h, save, saveJson } from "../lib/dom.js";
import { bullets, button, card, facts, figures, heading, muted, notice } from "../lib/ui.js";
import { prose, region, table, toolbar } from "../lib/ui.js";
import { BASES, CLASSIFICATIONS, KINDS, SCOPES, SOURCES, TOPICS } from "../lib/words.js";
import { count, either, moment, number, sentence } from "../lib/words.js";

const SEEING = {
  read: "Read",
  search: "Search",
  search_all: "Search across people",
  reveal: "See names and details",
  export: "Export",
  review: "Review",
  audit_detail: "Read logged queries",
};
const TREATMENTS = {
  tokenize: "Kept apart, and shown only where a rule allows",
  drop: "Dropped",
  reject: "The memory is refused",
  keep: "Left in the text",
};
const RECIPIENTS = {
  proxy_url: "The model behind the proxy",
  embedding_url: "The search model",
  chat_url: "The model that summarises",
  redis_url: "Redis",
  pgvector_url: "pgvector",
  qdrant_url: "Qdrant",
};
const EVENTS = {
  "subject.erased": "erasures",
  "subject.rectified": "corrections",
  "restriction.placed": "restrictions",
  "restriction.lifted": "lifted restrictions",
  "choice.changed": "choices",
};
const NARROWING = {
  scopes: SCOPES,
  classifications: CLASSIFICATIONS,
  kinds: KINDS,
  sources: SOURCES,
};

const stated = (text) => text ?? muted("Not stated");

export default function recordPage() {
  const intro = "What is held, why, who may see it and for how long (GDPR article 30).";
  const record = region(async () => recordView(await call("GET /v1/report")));
  return [heading("Record of processing", intro), record];
}

function recordView(record) {
  const name = `record-of-processing-${record.made_at.slice(0, 10)}`;
  const savePage = async () =>
    save(`${name}.html`, await call("GET /v1/report", { format: "html" }));
  const downloads = toolbar(
    button("Download a printable page", savePage, "small.primary"),
    button("Download as data (JSON)", () => saveJson(`${name}.json`, record), "small"),
  );
  const about = facts({
    Controller: stated(record.controller.name),
    Contact: stated(record.controller.contact),
    Made: `${moment(record.made_at)}, under version ${record.policy_version} of the policy`,
  });
  return [
    record.notices.map((text) => notice("warn", prose(text))),
    figures(
      ["People", number(record.people)],
      ["Memories", number(record.memories)],
      ["Without an expiry", number(record.retention.without_expiry)],
      ["People under a legal hold", number(record.retention.people_on_hold)],
    ),
    card("This record", downloads, about),
    purposesCard(record),
    h("div.columns", topicsCard(record), detailsCard(record)),
    accessCard(record),
    h("div.columns", retentionCard(record), recipientsCard(record)),
  ];
}

function purposesCard({ purposes, rules_without_purpose: others, controller }) {
  const columns = {
    Purpose: (one) => [
      h("strong", purposeName(one)),
      one.description && h("small", one.description),
    ],
    "Legal basis": (one) => stated(BASES[one.basis]),
    Agreed: (one) => number(one.agreed),
    Refused: (one) => number(one.refused),
    "Allowed for": (one) => count(one.open_for, "person", "people"),
  };
  const unbound = `These rules name no purpose, so only an opt-out stops them: ${others.join(", ")}.`;
  return card(
    "Purposes",
    null,
    controller.purposes && h("p.exact", controller.purposes),
    table(columns, purposes),
    others.length > 0 && h("small", unbound),
  );
}

function topicsCard({ categories }) {
  function treatment({ action, classification }) {
    if (action === "reject") return TREATMENTS.reject;
    return classification ? `At least ${classification}` : "Only labelled";
  }
  const columns = {
    Topic: (one) => TOPICS[one.category],
    Memories: (one) => number(one.memories),
    Treatment: treatment,
  };
  const caution = h("small", "Topics and details are detected, so some are missed or mistaken.");
  return card("Sensitive topics", null, table(columns, categories), caution);
}

function detailsCard({ token_types: types }) {
  const columns = {
    Type: (one) => h("span.token", one.type),
    Memories: (one) => number(one.memories),
    Treatment: (one) => TREATMENTS[one.action] ?? "No longer detected",
  };
  const held = types.filter((one) => one.memories > 0);
  return card("Personal details", null, table(columns, held, { none: muted("None were found.") }));
}

/** A set of memories in words. What it does not narrow is left out. */
function narrowed(cells) {
  const parts = [];
  for (const [name, words] of Object.entries(NARROWING)) {
    if (cells[name].length === Object.keys(words).length) continue;
    parts.push(either(cells[name].map((value) => words[value])));
  }
  return h("p", parts.join("; ") || "All");
}

function accessCard({ access }) {
  function who({ agent, roles }) {
    if (agent) return `The agent ${agent}`;
    return roles.length > 0 ? `The role ${roles[0]}` : "Everyone";
  }
  const timed = ({ rule }) => h("small", `Depends on the hours of the rule ${rule}`);
  const columns = {
    Who: who,
    May: (one) => one.operations.map((operation) => SEEING[operation]).join(", "),
    "Which memories": (one) => [one.cells.map(narrowed), one.hours.map(timed)],
    Purposes: (one) => one.purposes.map(sentence).join(", ") || muted("None named"),
  };
  const scopes =
    "A private memory stays with its writer, and a team's with that team, except in an export," +
    " a review or the audit log. The policy does not limit the operator of the machine.";
  return card("Who may see what", null, table(columns, joined(access)), h("small", scopes));
}

/** One row for rights that differ only in which rule gives them. */
function joined(access) {
  const keyOf = (one) => JSON.stringify([one.agent, one.roles, one.cells, one.hours, one.purposes]);
  const groups = [...Map.groupBy(access, keyOf).values()];
  return groups.map((group) => ({
    ...group[0],
    operations: group.flatMap((one) => one.operations),
  }));
}

function retentionCard({ retention, controller }) {
  const columns = {
    "Written under": (one) => one.rule,
    "Which memories": (one) => one.cells.map(narrowed),
    "Kept for": (one) => count(one.days, "day"),
  };
  const none = h("p", "No rule limits how long a memory is kept.");
  const hours = count(retention.working_seconds / 3600, "hour");
  return card(
    "How long it is kept",
    null,
    table(columns, retention.rules, { none }),
    facts({
      "Working notes": `${hours}, unless their writer says otherwise`,
      "With an expiry": number(retention.with_expiry),
      "Your own rule": controller.retention,
    }),
  );
}

function recipientsCard({ recipients, controller }) {
  function describe({ name, host, gets }) {
    const what = gets.replace(/\w+\.\w+/g, (event) => EVENTS[event] ?? event);
    const who = RECIPIENTS[name] ?? name.replace(/^webhooks\./, "");
    return [h("strong", who), ` (${host ?? "this machine"})`, h("small", what)];
  }
  const none = h("p", "The gateway sends data to no system but its own databases.");
  return card(
    "Who else gets it",
    null,
    recipients.length > 0 ? bullets(recipients.map(describe)) : none,
    facts({
      "Other recipients": stated(controller.recipients),
      "Transfers abroad": stated(controller.transfers),
    }),
  );
}
