// Every version of the policy, and going back to one.

import { call } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { badge, button, card, heading, region, section, table, toolbar } from "../lib/ui.js";
import { moment } from "../lib/words.js";
import { diffView, reviewChange } from "./change.js";
import { lineDiff } from "./lines.js";

const textOf = async (version) => (await call("GET /v1/policy", { version })).text;

export default function historyPage() {
  async function rollBack({ version }) {
    if (await reviewChange(await textOf(version), "POST /v1/policy/rollback", { version })) await list.reload();
  }
  const list = region(async () => {
    const { versions } = await call("GET /v1/policy/history");
    const columns = {
      Version: (one) => [h("strong", `Version ${one.version} `), one === versions[0] && badge("In force", "good")],
      Applied: (one) => moment(one.applied_at),
      By: (one) => one.applied_by,
      Actions: (one) => toolbar(one !== versions[0] && button("Roll back to this", () => rollBack(one), "small")),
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
    heading("History", "No version is ever lost. Rolling back applies an old text as a new version."),
    card("Versions", null, list),
  ];
}

async function versionView(version) {
  const [text, old] = await Promise.all([textOf(version), version > 1 && textOf(version - 1)]);
  return [
    old && section("Rights that it changed", diffView(await call("POST /v1/policy/diff", { text, old }))),
    old && section("Lines that it changed", lineDiff(old, text)),
    section("Full text", h("pre", text)),
  ];
}
