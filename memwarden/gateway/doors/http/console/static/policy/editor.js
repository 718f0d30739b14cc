// Edit the policy. It is checked as you type, and each problem is marked on its line.

import { call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { button, card, heading, muted, notice, prose, region } from "../lib/ui.js";
import { count, moment } from "../lib/words.js";
import { reviewChange } from "./change.js";
import { draft, setDraft } from "./draft.js";
import { showHelp } from "./help.js";
import { purposesView, rulesView, topicsView } from "./rules.js";

const PAUSE_MILLISECONDS = 600;
const LINE_PIXELS = 20;

export default function editorPage() {
  const content = region(async () => workbench(await call("GET /v1/policy")));
  const reset = () => (setDraft(null), content.reload());
  async function review() {
    if (draft.text === null)
      return ask({
        title: "Nothing to review",
        body: "Edit the policy first. You will see what changes before it is applied.",
        cancel: "Close",
      });
    if (await reviewChange(draft.text, "POST /v1/policy", { text: draft.text }, draft.base))
      await reset();
  }
  async function discard() {
    if (
      draft.text === null ||
      (await ask({
        title: "Discard your draft",
        body: "The editor goes back to the policy in force.",
        confirm: "Discard",
        danger: true,
      }))
    )
      await reset();
  }
  return [
    heading(
      "Policy editor",
      "The rules for who may do what. Nothing changes until you review and apply.",
      button("Help", showHelp),
      button("Discard", discard),
      button("Review changes", review, "primary"),
    ),
    content,
  ];
}

function workbench(policy) {
  const editor = codeEditor(draft.text ?? policy.text);
  const original = policy.text.replace(/\r\n?/g, "\n"); // as a text area gives it back
  const state = h("span.muted");
  const meaning = h("div.stack");
  const findings = region(async () => {
    const text = editor.input.value;
    const report = await call("POST /v1/policy/check", { text, outline: true });
    const all = [
      ...report.errors.map((one) => ({ ...one, tone: "bad" })),
      ...report.warnings.map((one) => ({ ...one, tone: "warn" })),
    ];
    if (text !== editor.input.value) return muted("Checking…");
    editor.mark(all);
    meaning.inert = false;
    fill(meaning, report.outline && meaningView(report.outline, editor.goTo));
    return [
      report.ok &&
        notice(
          "good",
          h("strong", "No errors"),
          h("p", `${count(report.roles, "role")} and ${count(report.rules, "rule")}.`),
        ),
      all.map((one) =>
        notice(
          one.tone,
          button(
            h("strong", `${one.tone === "bad" ? "Error" : "Warning"} on line ${one.line}`),
            () => editor.goTo(one.line),
            "link",
          ),
          h("p", prose(one.cause)),
          h("small", prose(one.suggestion)),
        ),
      ),
      report.outline?.rules.filter((rule) => rule.hours).map(hoursView),
      report.more_errors && muted("There may be more errors."),
    ];
  });
  const showState = () =>
    fill(
      state,
      draft.text === null
        ? `Applied by ${policy.applied_by}, ${moment(policy.applied_at)}`
        : "Edited, not applied",
    );
  let timer;
  editor.input.addEventListener("input", () => {
    const text = editor.input.value;
    setDraft(text === original ? null : text, draft.text === null ? policy.version : draft.base);
    showState();
    fill(findings, muted("Checking…")); // the last verdict was on another text
    meaning.inert = true;
    clearTimeout(timer);
    timer = setTimeout(() => findings.isConnected && findings.reload(), PAUSE_MILLISECONDS);
  });
  showState();
  findings.ariaLive = "polite";
  const isOvertaken = draft.text !== null && draft.base !== policy.version;
  const title = isOvertaken ? `Your draft of version ${draft.base}` : `Version ${policy.version}`;
  return [
    isOvertaken &&
      notice(
        "warn",
        `${policy.applied_by} has applied version ${policy.version} since you began. Your draft lacks it.`,
      ),
    h("div.columns.aside", card(title, state, editor), card("Checks", null, findings)),
    meaning,
  ];
}

const hoursView = (rule) => notice("info", h("code", rule.id), ` holds only ${rule.hours}.`);

function meaningView(outline, goTo) {
  return [
    card("What this text means", null, rulesView(outline.rules, goTo)),
    h(
      "div.columns",
      card("Purposes", null, purposesView(outline)),
      card("Sensitive topics", null, topicsView(outline)),
    ),
  ];
}

function codeEditor(text) {
  const [gutter, marks] = [h("div.gutter", { "aria-hidden": "true" }), h("div.marks")];
  const input = h("textarea", {
    "aria-label": "Policy",
    wrap: "off",
    spellcheck: "false",
    oninput: () => mark([]),
    onscroll: follow,
  });
  function follow() {
    gutter.scrollTop = input.scrollTop;
    marks.style.translate = `0 ${-input.scrollTop}px`;
  }
  function mark(problems) {
    const on = (line) => problems.find((one) => one.line === line);
    fill(
      gutter,
      input.value
        .split("\n")
        .map((_, at) => h(`div.${on(at + 1)?.tone ?? ""}`, { title: on(at + 1)?.cause }, at + 1)),
    );
    fill(
      marks,
      problems
        .toReversed()
        .map((one) =>
          h(`div.${one.tone}`, { style: { top: `${(one.line - 1) * LINE_PIXELS}px` } }),
        ),
    );
    follow();
  }
  function goTo(line) {
    const start = input.value
      .split("\n")
      .slice(0, line - 1)
      .reduce((sum, one) => sum + one.length + 1, 0);
    input.focus();
    input.setSelectionRange(start, start);
    input.scrollTop = (line - 6) * LINE_PIXELS;
    input.scrollIntoView({ block: "nearest" });
  }
  input.value = text;
  mark([]);
  return Object.assign(h("div.editor", gutter, h("div.sheet", marks, input)), {
    input,
    mark,
    goTo,
  });
}
