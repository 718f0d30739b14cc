// Every version of the policy, and going back to one.

import { call } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { badge, button, card, heading, region, section, table, toolbar } from "../lib/ui.js";
import { moment } from "../lib/words.js";
import { reviewChange } from "./change.js";
import { diffView } from "./diff.js";
import { lineDiff } from "./lines.js";

const textOf = async (version) => (await call("GET /v1/policy", { version })).text;
const firstAlike = (one) => one.same_as ?? one.version;

function howMade(one) {
  if (one.same_as) return `Rolled back to the text of version ${one.same_as}`;
  return one.version === 1 ? "The first policy" : "Edited";
}

export default function historyPage() {
  async function rollBack({ version }) {
    await reviewChange(await textOf(version), "POST /v1/policy/rollback", { version });
    await list.reload();
  }
  const list = region(async () => {
    const { versions } = await call("GET /v1/policy/history");
    const columns = {
      Version: (one) => [
        h("strong", `Version ${one.version} `),
        one === versions[0] && badge("In force", "good"),
      ],
      How: howMade,
      Applied: (one) => moment(one.applied_at),
      By: (one) => one.applied_by,
      Actions: (one) =>
        toolbar(
          firstAlike(one) !== firstAlike(versions[0]) &&
            button("Roll back to this", () => rollBack(one), "small"),
        ),
    };
    return table(columns, versions, {
      open: ({ version }) =>
        panel(
          `Version ${version}`,
          region(() => versionView(version)),
        ),
    });
  });
  return [
    heading(
      "History",
      "No version is ever lost. Rolling back applies an old text as a new version.",
    ),
    card("Versions", null, list),
  ];
}

async function versionView(version) {
  const [text, old] = await Promise.all([textOf(version), version > 1 && textOf(version - 1)]);
  return [
    old &&
      section(
        "Rights that it changed",
        diffView(await call("POST /v1/policy/diff", { text, old })),
      ),
    old && section("Lines that it changed", lineDiff(old, text)),
    section("Full text", h("pre", text)),
  ];
}
