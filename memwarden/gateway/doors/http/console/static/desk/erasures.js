// The erasures, and which of them are not yet final.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { keepHere, keptHere } from "../lib/kept.js";
import { card, choices, empty, heading, notice, paged, prose, region, table } from "../lib/ui.js";
import { count, memories, moment, shortId } from "../lib/words.js";
import { erasureBadge, holdsInWords, showReceipt } from "./receipt.js";

const COLUMNS = {
  Receipt: (one) => [h("code", shortId(one.id)), h("small", requestOf(one))],
  Requested: (one) => [moment(one.requested_at), h("small", `by ${one.requested_by}`)],
  "Erased so far": (one) => [memories(one.memories), h("small", count(one.mentions, "mention"))],
  Status: (one) => [erasureBadge(one), waitsFor(one)],
};

function requestOf({ reference, request }) {
  return reference ?? (request ? "No case number" : "Without a request");
}

function waitsFor({ status, holds }) {
  if (status === "erased") return h("small", "Final once an admin retires the old keys");
  return (
    status === "held" &&
    region(async () => (await holdsInWords(holds)).map((hold) => h("small", hold)))
  );
}

/** `changed` runs when a receipt shows that its erasure has moved on. */
export function erasureTable(erasures, { changed, none }) {
  const open = (one) => showReceipt(one.id, one.status === "running" ? changed : undefined);
  return table(COLUMNS, erasures, { open, none });
}

export default function erasuresPage() {
  let all = keptHere() === "all";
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
    all ? "all" : "waiting",
    (value) => ((all = value === "all"), keepHere(value), list.restart()),
  );
  const why =
    "Erased data is unreadable at once, but an old backup of the key vault could still open it. An erasure is final after an admin has run `memwarden vault rotate`, made a backup, and run `memwarden vault retire`.";
  return [
    heading(
      "Erasures",
      "Each has a signed receipt. None names the person, because that link was erased too.",
    ),
    card("Receipts", filter, list),
    notice("info", prose(why)),
  ];
}
