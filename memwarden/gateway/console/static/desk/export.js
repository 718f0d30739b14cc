// A person's export: what to check before handing it over, and the files.

import { panel } from "../lib/dialog.js";
import { h, save, saveJson } from "../lib/dom.js";
import {
  bullets,
  button,
  choices,
  empty,
  figures,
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
const OTHERS = { mask: "Mask it", omit: "Leave it out", keep: "Keep it" };
const COLUMNS = {
  Date: (one) => h("span.nowrap", day(one.occurred_at)),
  "What is held": (one) => [
    tokenText(one.text ?? one.passages.join("\n")),
    one.review?.map((why) => h("small.flag", `Check: ${why}`)),
  ],
};

export const fileStem = (found) => found.file_name.replace(/\.(json|html)$/, "");

/** Show an export. `gather(options)` asks the gateway for it, and `more` are further buttons. */
export async function showExport(gather, ...more) {
  const first = await gather({ others: "mask" });
  if (first.status === "not_found") return panel("Export", empty("Nothing is held", NOBODY));
  const view = (found, others) => exportView(found, () => gather({ others, format: "html" }), more);
  const content = region(async (others) => view(await gather({ others }), others), view(first, "mask"));
  const label = "What concerns other people";
  return panel("Export", toolbar(h("strong", label), choices(label, OTHERS, "mask", content.reload)), content);
}

function exportView(found, gatherPage, more) {
  const { notices, ...theirs } = found; // the notices are the officer's, and go into no file
  const name = fileStem(found);
  const items = [...found.memories, ...found.mentions];
  items.sort((a, b) => (b.review?.length ?? 0) - (a.review?.length ?? 0));
  return [
    figures(
      ["Their memories", found.memories.length],
      ["Mentions elsewhere", found.mentions.length],
      ["Logged accesses", found.accesses.length],
    ),
    notices.length > 0 && notice("warn", h("strong", "For you, not in the files"), bullets(notices.map(prose))),
    toolbar(
      button("Download a readable page", async () => save(`${name}.html`, await gatherPage()), "primary"),
      button("Download as data (JSON)", () => saveJson(`${name}.json`, theirs)),
      more,
    ),
    section(
      "Contents",
      table(COLUMNS, items.slice(0, MOST_SHOWN)),
      items.length > MOST_SHOWN && h("small", `The first ${MOST_SHOWN} are shown. The files hold all of them.`),
    ),
    section("Who was given their data", readersTable(found.readers)),
  ];
}
