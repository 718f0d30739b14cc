// An erasure: its progress while it runs, then its receipt.

import { call, may } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { h, saveJson } from "../lib/dom.js";
import {
  badge,
  bullets,
  button,
  facts,
  muted,
  notice,
  prose,
  region,
  section,
  table,
  toolbar,
} from "../lib/ui.js";
import { exactly, moment, number, sentence } from "../lib/words.js";
import { recipientsTable, resendButton } from "./recipients.js";

const STATUSES = {
  running: [
    "Running",
    "info",
    "Agents can no longer read or add anything about this person. You may close this: the erasure goes on.",
  ],
  held: [
    "Waits for a hold",
    "warn",
    "A legal hold keeps some memories. They are hidden from agents, and are erased when it is lifted.",
  ],
  not_found: ["Nothing found", "warn", "Nothing matched, so nothing was erased."],
  erased: [
    "Erased",
    "good",
    "The data can no longer be read. The erasure becomes final once an admin has retired the keys that open old vault backups.",
  ],
  final: [
    "Final",
    "good",
    "The data can no longer be read, and the keys that opened old vault backups are destroyed.",
  ],
};
const STORES = {
  episodic: "Events",
  semantic: "Facts",
  procedural: "Skills",
  working: "Working notes",
  mentions: "Mentions in others' memories",
  missed_mentions: "Mentions found by the sweep",
  generalisations: "General insights",
  requests: "Details of requests",
};
const POLL_SECONDS = 1;

const ENDED = ["erased", "final"];
const MENTIONS_ONLY = [
  "Mentions only",
  "warn",
  "If this person has memories of their own, find them and erase those too.",
];

const onlyMentions = (erasure) => ENDED.includes(erasure.status) && erasure.subject_found === false;

/** The label, the tone and the meaning of an erasure's state. It is green only if a person was erased. */
function standingOf(erasure) {
  if (onlyMentions(erasure)) return MENTIONS_ONLY;
  const [label, tone, meaning] = STATUSES[erasure.status];
  const somethingRemains = erasure.twins > 0 || erasure.left?.length > 0;
  return [label, somethingRemains ? "warn" : tone, meaning];
}

export const erasureBadge = (erasure) => badge(...standingOf(erasure));

/** These legal holds, in words. */
export async function holdsInWords(ids) {
  if (ids.length === 0) return [];
  if (!may("hold")) return ["A legal hold"];
  const { holds } = await call("GET /v1/holds");
  const awaited = holds.filter((one) => ids.includes(one.id));
  return awaited.map(
    (one) => `The hold “${one.reason ?? "reason no longer kept"}”, by ${one.placed_by}`,
  );
}

async function holdsOf(id) {
  const { erasures } = await call("GET /v1/erasures", { limit: 1000 });
  return holdsInWords(erasures.find((one) => one.id === id)?.holds ?? []);
}

export function readersTable(
  readers,
  none = "The audit log shows nobody who was given this person's data.",
) {
  const columns = {
    Who: (one) => one.principal,
    Times: (one) => number(one.accesses),
    Saw: (one) =>
      one.saw_values ? badge("The full text", "warn") : badge("Names and details hidden"),
    Last: (one) => moment(one.last_access),
  };
  return table(columns, readers, { none: h("p.muted", none) });
}

export function showReceipt(id, ended) {
  const content = region(async (wait = 0) => {
    const receipt = await call("GET /v1/erasures/{id}", { id, wait });
    const [label, tone, meaning] = standingOf(receipt);
    const status = notice(
      tone,
      h("strong", { role: "status" }, receipt.headline ?? label),
      h("p", meaning),
    );
    if (receipt.status !== "running") {
      ended?.();
      const holds = receipt.status === "held" ? await holdsOf(id) : [];
      const waits = holds.length > 0 && section("It waits for", bullets(holds));
      return [status, waits, receiptView(receipt, () => content.reload())];
    }
    setTimeout(() => content.isConnected && content.reload(POLL_SECONDS), 500);
    return [status, progressView(receipt.progress)];
  });
  content.classList.add("steady");
  return panel("Erasure receipt", content);
}

function progressView({ swept, of }) {
  const words = of
    ? `Searching other memories for mentions: ${number(swept)} of ${number(of)}`
    : "Destroying their keys and memories";
  return [
    h("progress", { "aria-label": "Progress", ...(of && { value: swept, max: of }) }),
    muted(words),
  ];
}

function receiptView(receipt, changed) {
  const held = receipt.status === "held";
  const done = Object.entries(receipt.stores).filter(([, store]) => store.count);
  const columns = {
    What: ([name]) => STORES[name] ?? sentence(name),
    Count: ([, store]) => number(store.count),
    How: ([, store]) => sentence(store.method),
  };
  return [
    toolbar(
      button("Print", () => print(), "primary"),
      button("Download the signed file", () => saveJson(`receipt-${receipt.id}.json`, receipt)),
    ),
    facts({
      "Your reference": receipt.reference,
      Receipt: h("code", receipt.id),
      Requested: `${exactly(receipt.requested_at)}, by ${receipt.requested_by}`,
      Completed: !held && receipt.completed_at && exactly(receipt.completed_at),
      "Other memories": sentence(receipt.mentions),
    }),
    section(
      "What was done",
      table(columns, done, { none: h("p.muted", "Nothing was destroyed.") }),
    ),
    receipt.kept.length > 0 && section("What was kept", keptTable(receipt.kept)),
    section(
      "Who was given their data, and must be told",
      readersTable(
        receipt.readers,
        held ? "The list is complete only once the hold is lifted." : undefined,
      ),
    ),
    receipt.recipients && recipientsPart(receipt.recipients, changed),
    section("What was not done", bullets(receipt.not_done.map(prose))),
    section(
      "Signature",
      h("pre", receipt.signature),
      h(
        "small",
        prose(
          "Only the signed file can be checked, with `memwarden receipt verify`. A printout cannot.",
        ),
      ),
    ),
  ];
}

function recipientsPart(recipients, changed) {
  const waits = recipients.some((one) => one.status === "waiting");
  return section(
    "Other systems that are told",
    recipientsTable(recipients),
    waits && toolbar(resendButton(changed)),
  );
}

function keptTable(kept) {
  const columns = {
    Memories: ([, group]) => number(group.length),
    Why: ([reason]) => reason,
  };
  return table(columns, [...Map.groupBy(kept, (one) => one.reason)]);
}
