// The matrix of role by scope by operation by classification.

import { call } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { badge, button, card, choices, empty, heading, muted, region, toolbar } from "../lib/ui.js";
import { CLASSIFICATIONS, MEMORY_OPERATIONS, OTHER_OPERATIONS, SCOPES } from "../lib/words.js";
import { holderName } from "./change.js";
import { draft, draftField } from "./draft.js";
import { explanation } from "./explanation.js";

const MARKS = { all: ["✓", "good", "allowed"], some: ["◐", "warn", "partly allowed"], none: ["–", "", "denied"] };

export default function matrixPage() {
  let chosen = null;
  const content = region(async (text) => {
    const { rows } = await call("POST /v1/policy/matrix", { text });
    if (!rows.length) return card(null, null, empty("No roles", "Add roles and rules in the editor."));
    const holders = new Map(rows.map((one) => [holderName(one), one]));
    const grid = h("div.stack");
    const show = (name) => fill(grid, holderView(holders.get((chosen = name)), text));
    show(holders.has(chosen) ? chosen : holderName(rows[0]));
    return [
      toolbar(
        h("strong", "Role"),
        choices("Role", Object.fromEntries([...holders.keys()].map((name) => [name, name])), chosen, show),
      ),
      grid,
    ];
  });
  const useDraft = draftField({ onchange: ({ target }) => content.reload(target.checked ? draft.text : undefined) });
  return [
    heading(
      "Who may do what",
      "Each role's rights at this moment. Choose a square to see the rule behind it.",
      useDraft,
    ),
    content,
  ];
}

function holderView(holder, text) {
  const [scopes, levels] = [Object.keys(SCOPES), Object.keys(CLASSIFICATIONS)];
  function square(operation, scope, classification) {
    const [mark, tone, words] = MARKS[holder.memories[scope][operation][classification]];
    const asked = { text, operation, scope, classification, roles: holder.roles, agent: holder.agent ?? undefined };
    const title = `${MEMORY_OPERATIONS[operation]}, ${scope}, ${classification}`;
    const explain = () =>
      panel(
        title,
        region(async () => explanation(await call("POST /v1/policy/explain", asked))),
      );
    return h("td", button(mark, explain, tone, { "aria-label": `${title}: ${words}` }));
  }
  const head = [
    h(
      "tr",
      h("th", "Scope"),
      scopes.map((scope) => h("th", { colspan: levels.length, scope: "colgroup" }, SCOPES[scope])),
    ),
    h(
      "tr",
      h("th", "Classification"),
      scopes.map(() => levels.map((level) => h("th", { scope: "col" }, CLASSIFICATIONS[level]))),
    ),
  ];
  const rows = Object.entries(MEMORY_OPERATIONS).map(([operation, label]) =>
    h(
      "tr",
      h("th.nowrap", { scope: "row" }, label),
      scopes.map((scope) => levels.map((level) => square(operation, scope, level))),
    ),
  );
  const others = Object.entries(OTHER_OPERATIONS).map(([name, label]) =>
    holder.other[name] === "none" ? badge(`– ${label}`) : badge(`✓ ${label}`, "good"),
  );
  return [
    card(
      "On memories",
      muted("✓ allowed  ·  ◐ only some kinds or sources  ·  – denied"),
      h("div.scroll", h("table.matrix", h("thead", head), h("tbody", rows))),
    ),
    card("Other rights", null, toolbar(others)),
  ];
}
