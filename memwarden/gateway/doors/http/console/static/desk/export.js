// A person's export: what to check before handing it over, and the files.

import { call } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { h, save, saveJson } from "../lib/dom.js";
import {
  afterReading,
  bullets,
  button,
  choices,
  empty,
  figures,
  muted,
  notice,
  prose,
  region,
  section,
  table,
  tokenText,
  toolbar,
} from "../lib/ui.js";
import { day } from "../lib/words.js";
import { NOBODY } from "./finding.js";
import { readersTable } from "./receipt.js";

const MOST_SHOWN = 200;
const OTHERS = { mask: "Mask it", omit: "Omit it", keep: "Keep it" };

export const exportOf = (person) => (options) =>
  call("POST /v1/exports", { ...person, ...options });

/** Show an export. `gather(options)` asks the gateway for it, and `close(options)` closes its request. */
export async function showExport(gather, close) {
  const options = { others: "mask", leave_out: [] };
  const first = await gather(options);
  if (first.status === "not_found") return panel("Export", empty("Nothing is held", NOBODY));
  const change = (chosen) => content.reload(Object.assign(options, chosen));
  const view = (found) => exportView(found, { ...options }, { gather, change, close });
  const content = region(async () => view(await gather(options)), view(first));
  const label = "What concerns other people";
  const others = choices(label, OTHERS, options.others, (value) => change({ others: value }));
  return panel("Export", toolbar(h("strong", label), others), content);
}

function contentsTable(items, leaveOut) {
  const columns = {
    Date: (one) => h("span.nowrap", day(one.occurred_at)),
    "What is held": (one) => [
      tokenText(one.text ?? one.passages.join("\n")),
      one.review.map((why) => h("small.flag", `Check: ${why}`)),
    ],
    Actions: (one) => toolbar(afterReading(button("Leave out", () => leaveOut(one.id), "small"))),
  };
  return table(columns, items);
}

function exportView(found, options, { gather, change, close }) {
  const { notices, ...theirs } = found; // the notices are the officer's, and go into no file
  const name = found.file_name;
  const gatherPage = () => gather({ ...options, format: "html" });
  const searchedInPart = found.mentions_searched && !found.full_search;
  const searchAll = button("Run the full search", () => change({ full_search: true }), "small");
  const leaveOut = (id) => change({ leave_out: [...options.leave_out, id] });
  const items = [...found.memories, ...found.mentions];
  items.sort((a, b) => b.review.length - a.review.length);
  return [
    figures(
      ["Their memories", found.memories.length],
      ["Mentions elsewhere", found.mentions.length],
      ["Logged accesses", found.accesses.length],
    ),
    notices.length > 0 &&
      notice("warn", h("strong", "For you, not in the files"), bullets(notices.map(prose))),
    searchedInPart &&
      toolbar(searchAll, muted("It reads every memory for mentions, which takes longer.")),
    toolbar(
      button(
        "Download a readable page",
        async () => save(`${name}.html`, await gatherPage()),
        "primary",
      ),
      button("Download as data (JSON)", () => saveJson(`${name}.json`, theirs)),
      close && afterReading(button("Close the request", () => close(options))),
    ),
    section(
      "Contents",
      contentsTable(items.slice(0, MOST_SHOWN), leaveOut),
      options.leave_out.length > 0 &&
        button("Put back what I left out", () => change({ leave_out: [] }), "link"),
      items.length > MOST_SHOWN &&
        h("small", `The first ${MOST_SHOWN} are shown. The files hold all of them.`),
    ),
    section("Who was given their data", readersTable(found.readers)),
  ];
}
