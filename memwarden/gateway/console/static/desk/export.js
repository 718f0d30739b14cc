// A person's export: what to check before handing it over, and the files.

import { call } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { h, save, saveJson } from "../lib/dom.js";
import { button, empty, figures, notice, section, table, tokenText, toolbar } from "../lib/ui.js";
import { count, day } from "../lib/words.js";
import { NOBODY } from "./actions.js";
import { readersTable } from "./receipt.js";

const MOST_SHOWN = 200;

export function showExport(found, person, ...more) {
  if (found.status === "not_found") return panel("Export", empty("Nothing is held", NOBODY));
  const name = `export-${found.exported_at.slice(0, 10)}`;
  const items = [...found.memories, ...found.mentions].sort((a, b) => b.review.length - a.review.length);
  const columns = {
    Date: (one) => h("span.nowrap", day(one.occurred_at)),
    "What is held": (one) => [
      tokenText(one.text ?? one.passages.join("\n")),
      one.review.map((why) => h("small.flag", `Check: ${why}`)),
    ],
  };
  return panel(
    "Export",
    figures(
      ["Their memories", found.memories.length],
      ["Mentions elsewhere", found.mentions.length],
      ["Logged accesses", found.accesses.length],
    ),
    found.to_review > 0 &&
      notice(
        "warn",
        `Check ${count(found.to_review, "item")} before you hand this over: other people's data may be in it.`,
      ),
    toolbar(
      button(
        "Download a readable page",
        async () => save(`${name}.html`, await call("POST /v1/exports", { ...person, format: "html" })),
        "primary",
      ),
      button("Download as data (JSON)", () => saveJson(`${name}.json`, found)),
      more,
    ),
    section(
      "Contents",
      table(columns, items.slice(0, MOST_SHOWN)),
      items.length > MOST_SHOWN && h("small", `The first ${MOST_SHOWN} are shown. The files hold all of them.`),
    ),
    section("Who was given their data", readersTable(found.readers)),
  );
}
