// The matrix of role by scope by operation by classification, and the rules behind it.

import { call } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { keepHere, keptHere } from "../lib/kept.js";
import {
  badge,
  button,
  card,
  choices,
  empty,
  heading,
  muted,
  notice,
  region,
  toolbar,
} from "../lib/ui.js";
import {
  CLASSIFICATIONS,
  DOING,
  MEMORY_OPERATIONS,
  OTHER_OPERATIONS,
  SCOPES,
  moment,
} from "../lib/words.js";
import { draft, draftField } from "./draft.js";
import { explanation } from "./explanation.js";
import { holderName, purposesView, rulesView, topicsView } from "./rules.js";

const MARKS = {
  all: ["✓", "good", "allowed"],
  some: ["◐", "warn", "partly allowed"],
  none: ["–", "", "denied"],
};
const LEGEND =
  "✓ allowed · ◐ only some kinds or sources · – denied · ◷ differs at other hours · * rests on the person's choice";

export default function matrixPage() {
  const state = keptHere() ?? { holder: null, useDraft: false };
  const content = region(async () => {
    const text = (state.useDraft && draft.text) || undefined;
    const { rows, outline, at } = await call("POST /v1/policy/matrix", { text });
    if (!rows.length)
      return card(null, null, empty("No roles", "Add roles and rules in the editor."));
    const holders = new Map(rows.map((one) => [holderName(one), one]));
    const grid = h("div.stack");
    const show = (name) => fill(grid, holderView(holders.get(name), outline, { text, at }));
    const first = holders.has(state.holder) ? state.holder : holderName(rows[0]);
    show(first);
    const names = Object.fromEntries([...holders.keys()].map((name) => [name, name]));
    const choose = (holder) => (keepHere(Object.assign(state, { holder })), show(holder));
    return [
      toolbar(h("strong", "Role"), choices("Role", names, first, choose)),
      grid,
      h(
        "div.columns",
        card("Purposes", null, purposesView(outline)),
        card("Sensitive topics", null, topicsView(outline)),
      ),
    ];
  });
  function onchange({ target }) {
    keepHere(Object.assign(state, { useDraft: target.checked }));
    content.reload();
  }
  const intro = "Each role's rights, and the rules that give them. Choose a square to see why.";
  return [
    heading("Who may do what", intro, draftField({ checked: state.useDraft, onchange })),
    content,
  ];
}

/** `asOf` has the policy's text and the time, so that an explanation is of the very square that is shown. */
function holderView(holder, outline, asOf) {
  const rules = outline.rules.filter((rule) => holder.rules.includes(rule.id));
  const timed = rules.filter(
    (rule) => rule.hours && rule.operations.some((name) => name in holder.by_hours),
  );
  const hoursOf = (rule) =>
    h(
      "p",
      h("code", rule.id),
      ` ${rule.effect === "allow" ? "allows" : "denies"} only ${rule.hours}.`,
    );
  function other([name, label]) {
    const mark = name in holder.by_hours ? " ◷" : "";
    const element =
      holder.other[name] === "none"
        ? badge(`– ${label}${mark}`)
        : badge(`✓ ${label}${mark}`, "good");
    return Object.assign(element, { title: `The right to ${DOING[name]}` });
  }
  return [
    timed.length > 0 &&
      notice(
        "info",
        h("strong", "Some of these rights come and go with the clock"),
        timed.map(hoursOf),
      ),
    holder.agent &&
      muted(
        holder.roles.length ? "With the roles of its keys." : "No key gives this agent a role.",
      ),
    card(
      `On memories, at ${moment(asOf.at)}`,
      muted(LEGEND),
      h("div.scroll", gridOf(holder, outline, asOf)),
    ),
    card("Other rights", null, toolbar(Object.entries(OTHER_OPERATIONS).map(other))),
    card("The rules that concern them", null, rulesView(rules)),
  ];
}

function gridOf(holder, outline, asOf) {
  const [scopes, levels] = [Object.keys(SCOPES), Object.keys(CLASSIFICATIONS)];
  const { roles, agent, tenant } = holder;
  const agreed = Object.fromEntries(Object.keys(outline.purposes).map((name) => [name, true]));
  function square(operation, scope, classification) {
    const covers = (groups = []) =>
      groups.some(
        (one) => one.scopes.includes(scope) && one.classifications.includes(classification),
      );
    const [byHours, byChoice] = [
      covers(holder.by_hours[operation]),
      covers(holder.by_choice[operation]),
    ];
    const [mark, tone, verdict] = MARKS[holder.memories[scope][operation][classification]];
    const words = [
      verdict,
      byHours && "differs at other hours",
      byChoice && "rests on the person's choice",
    ];
    const title = `${MEMORY_OPERATIONS[operation]}, ${scope}, ${classification}`;
    const asked = {
      ...asOf,
      operation,
      scope,
      classification,
      roles,
      tenant,
      agent: agent ?? undefined,
      choices: agreed,
    };
    const why = async () => [
      explanation(await call("POST /v1/policy/explain", asked)),
      byChoice && muted("This is for a person for whom the rule's purpose is open."),
    ];
    const label = `${title}: ${words.filter(Boolean).join(", ")}`;
    const shown = [mark, byHours && "◷", byChoice && "*"];
    return h(
      "td",
      button(shown, () => panel(title, region(why)), tone || (byHours ? "info" : ""), {
        "aria-label": label,
      }),
    );
  }
  const scopeHead = (scope) =>
    h("th", { colspan: levels.length, scope: "colgroup" }, SCOPES[scope]);
  const levelHeads = () =>
    levels.map((level) => h("th", { scope: "col" }, h("span", CLASSIFICATIONS[level])));
  const head = [
    h("tr", h("th", "Scope"), scopes.map(scopeHead)),
    h("tr", h("th", "Classification"), scopes.map(levelHeads)),
  ];
  const rows = Object.entries(MEMORY_OPERATIONS).map(([operation, label]) =>
    h(
      "tr",
      h("th.nowrap", { scope: "row", title: `The right to ${DOING[operation]}` }, label),
      scopes.map((scope) => levels.map((level) => square(operation, scope, level))),
    ),
  );
  return h("table.matrix", h("thead", head), h("tbody", rows));
}
