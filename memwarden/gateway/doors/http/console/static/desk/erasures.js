// The erasures, and which of them are not yet final.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { card, choices, empty, heading, muted, notice, paged, prose, region, table } from "../lib/ui.js";
import { moment, number, shortId } from "../lib/words.js";
import { erasureBadge, holdsInWords, showReceipt } from "./receipt.js";

const WAITS_FOR = {
  running: "The erasure to finish",
  erased: "An admin to retire the old keys",
};
const COLUMNS = {
  Receipt: (one) => h("code", shortId(one.id)),
  Request: (one) => one.reference ?? muted(one.request ? "Without a case number" : "None"),
  Requested: (one) => moment(one.requested_at),
  By: (one) => one.requested_by,
  Memories: (one) => number(one.memories),
  Mentions: (one) => number(one.mentions),
  Status: (one) => erasureBadge(one),
  "Waits for": waitsFor,
};

function waitsFor(erasure) {
  if (erasure.status !== "held") return WAITS_FOR[erasure.status] ?? "Nothing";
  return region(async () => (await holdsInWords(erasure.holds)).map((hold) => h("p", hold)));
}

/** `changed` runs when a receipt shows that its erasure has moved on. */
export function erasureTable(erasures, { changed, none }) {
  const open = (one) => showReceipt(one.id, one.status === "running" ? changed : undefined);
  return table(COLUMNS, erasures, { open, none });
}

export default function erasuresPage() {
  let all = false;
  const list = paged(async (cursor) => {
    const page = await call("GET /v1/erasures", { all, cursor, limit: 25 });
    const none = all
      ? empty("No erasures yet", "Start one from a request, or from Find a person.")
      : empty("Nothing is waiting", "No erasure is running, held or waiting to become final.");
    return [erasureTable(page.erasures, { changed: list.reload, none }), page.next_cursor];
  });
  const filter = choices(
    "Which erasures",
    { waiting: "Not yet final", all: "All" },
    "waiting",
    (value) => ((all = value === "all"), list.restart()),
  );
  const why =
    "Erased data is unreadable at once, but an old backup of the key vault could still open it. An erasure is final after an admin has run `memwarden vault rotate`, made a backup, and run `memwarden vault retire`.";
  return [
    heading("Erasures", "Each has a signed receipt. None names the person, because that link was erased too."),
    card("Receipts", filter, list),
    notice("info", prose(why)),
  ];
}
