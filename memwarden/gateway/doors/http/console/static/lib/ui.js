// The parts that every page is made of.

import { fill, h } from "./dom.js";

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
export const muted = (...text) => h("span.muted", text);
export const toolbar = (...children) => h("div.toolbar", children);
export const notice = (tone, ...children) => h(`div.notice.${tone}`, children);
export const empty = (title, text, ...actions) =>
  h("div.empty", h("strong", title), h("p", text), actions);
export const bullets = (items) =>
  h(
    "ul.bullets",
    items.map((item) => h("li", item)),
  );
export const section = (title, ...children) => h("section.part", h("h3", title), children);

export function card(title, actions, ...children) {
  return h("section.card", title && h("header", h("h2", title), toolbar(actions)), children);
}

export function heading(title, intro, ...actions) {
  return h(
    "header.heading",
    h("div", h("h1", { tabindex: -1 }, title), h("p", intro)),
    toolbar(actions),
  );
}

/** Tiles of `[label, figure, tone]`. */
export function figures(...tiles) {
  return h(
    "div.figures",
    tiles.map(([label, figure, tone = ""]) =>
      h(`div.figure.${tone}`, h("span", label), h("strong", figure)),
    ),
  );
}

/** A list of names and values. Those without a value are left out. */
export function facts(pairs) {
  const given = Object.entries(pairs).filter(
    ([, value]) => value != null && value !== "" && value !== false,
  );
  return h(
    "dl.facts",
    given.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** A message of the gateway, in which `backticks` mark a name. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

/** Memory text, with its tokens marked. */
export function tokenText(text) {
  const parts = text.split(/(\{\{[A-Z][A-Z0-9_]*\}\})/);
  return h(
    "span.text",
    { dir: "auto" },
    parts.map((part, at) => (at % 2 ? h("span.token", part) : part)),
  );
}

export function problem(error, retry) {
  const title =
    { 403: "You may not do this", 422: "Check what you entered" }[error.status] ?? error.title;
  if (error.status === undefined) reportError(error);
  const words = h(
    "div",
    h("strong", title ?? "Something went wrong"),
    h("p", prose(error.message)),
  );
  return h("div.notice.bad.problem", { role: "alert" }, words, retry && button("Try again", retry));
}

const TOAST_MILLISECONDS = 7000;
let toastTimer;
export function toast(text) {
  const element = fill(document.getElementById("toast"), h("span", prose(text)));
  element.togglePopover(false); // opened anew, it lies above any dialog
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), TOAST_MILLISECONDS);
}

/** A button that cannot be pressed twice while it works, and that reports its failure. */
export function button(label, run, style = "", attributes = {}) {
  async function onclick({ currentTarget: self }) {
    if (self.ariaBusy) return;
    self.ariaBusy = "true";
    try {
      await run();
    } catch (error) {
      if (error.status === undefined) reportError(error);
      toast(error.message);
    } finally {
      self.ariaBusy = null;
    }
  }
  return h(`button.${style}`, { type: "button", onclick, ...attributes }, label);
}

// The second click of a double click presses nothing: not the same button again, nor what has appeared in its place.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button, a, [data-opens]")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

const READING_MILLISECONDS = 800;

/** Keep a new button disabled for a moment, so that a repeated click on what was there before cannot press it. */
export function afterReading(element) {
  element.disabled = true;
  setTimeout(() => (element.disabled = false), READING_MILLISECONDS);
  return element;
}

/** A region that shows that it is loading, then what `load` gives or why it failed. `reload` loads it again. */
export function region(load, placeholder) {
  const element = h("div.region", placeholder);
  let newest = 0;
  element.reload = async (...given) => {
    const turn = ++newest;
    element.ariaBusy = "true";
    if (!element.firstChild) fill(element, h("div.loading", { role: "status" }, "Loading…"));
    const content = await load(...given).catch((error) =>
      problem(error, () => element.reload(...given)),
    );
    if (turn !== newest) return;
    const hadFocus = element.contains(document.activeElement);
    fill(element, content).ariaBusy = null;
    if (hadFocus) Object.assign(element, { tabIndex: -1 }).focus({ preventScroll: true });
  };
  if (!placeholder) element.reload();
  return element;
}

/** `columns` maps each title to a function of the row. With `open`, a click or Enter on a row opens it. */
export function table(columns, rows, { open, none } = {}) {
  if (!rows.length && none) return none;
  const titles = Object.keys(columns);
  const cells = (row) => titles.map((title) => h("td", columns[title](row)));
  const line = (row) => h("tr", open ? opener(() => open(row)) : {}, cells(row));
  const head = titles.map((title) =>
    h("th", { scope: "col" }, title === "Actions" ? h("span.unseen", title) : title),
  );
  return h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", rows.map(line))));
}

/** Attributes that make a row or a shape act like a button. The arrow keys go to its neighbours. */
export function opener(open) {
  function onkeydown(event) {
    if (event.target !== event.currentTarget) return;
    const neighbour = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[
      event.key
    ];
    if (neighbour) event.target[neighbour]?.focus();
    else if (event.key === "Enter" || event.key === " ") open();
    else return;
    event.preventDefault();
  }
  return {
    tabindex: 0,
    "data-opens": true,
    onkeydown,
    onclick: (event) => event.target.closest("button, a") || open(),
  };
}

/**
 * A region that pages by cursor. `load(cursor, cursors)` gives `[content, nextCursor]`; `restart` goes back to page
 * one. With the `cursors` of an earlier load, it opens at that page.
 */
export function paged(load, placeholder, cursors = [undefined]) {
  const element = region(async () => {
    const [content, next] = await load(cursors.at(-1) ?? undefined, cursors);
    const turn = (label, to) =>
      button(label, () => ((cursors = to), element.reload()), "small", { disabled: !to });
    const back = cursors.length > 1 && cursors.slice(0, -1);
    const pager = h(
      "footer.pager",
      muted(`Page ${cursors.length}`),
      turn("Previous", back),
      turn("Next", next && [...cursors, next]),
    );
    return [content, (back || next) && pager];
  }, placeholder);
  element.restart = () => ((cursors = [undefined]), element.reload());
  return element;
}

/** Buttons of which one is chosen. */
export function choices(label, options, chosen, change) {
  const buttons = Object.entries(options).map(([value, text]) => {
    function onclick({ currentTarget }) {
      for (const one of buttons) one.ariaPressed = String(one === currentTarget);
      change(value);
    }
    return h("button", { type: "button", "aria-pressed": String(value === chosen), onclick }, text);
  });
  return h("div.choices", { role: "group", "aria-label": label }, buttons);
}

/** A legend of `[label, colour number]`. */
export const legend = (entries) =>
  h(
    "div.legend",
    entries.map(([label, colour]) => h("span", h(`i.colour-${colour}`), label)),
  );
