// Dialogs and side panels. The browser's <dialog> keeps the focus inside, closes on Escape and gives the focus back.

import { h } from "./dom.js";
import { form, submit } from "./forms.js";
import { afterReading } from "./ui.js";

function show(style, title, content) {
  const close = h(
    "button.close",
    { type: "button", "aria-label": "Close", onclick: () => dialog.close() },
    "×",
  );
  const dialog = h(
    `dialog.${style}`,
    { "aria-label": title },
    h("header", h("h2", title), close),
    content,
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector(".body :is(input:not([type=checkbox]), textarea, select)")?.focus();
  return dialog;
}

/** A panel at the side, for the details of one thing. */
export function panel(title, ...content) {
  const dialog = show("panel", title, h("div.body", content));
  dialog.addEventListener(
    "mousedown",
    (event) => event.target === dialog && event.detail < 2 && dialog.close(),
  );
  return dialog;
}

/** Ask first. Gives what `run(values)` gave, or true if that was nothing; undefined if the person cancelled. */
export function ask({ title, body, confirm, cancel = "Cancel", danger, wide, run = () => {} }) {
  return new Promise((resolve) => {
    const content = h(
      "div.body",
      [body].flat().map((part) => (typeof part === "string" && part ? h("p", part) : part)),
    );
    const leave = h("button", { type: "button", onclick: () => dialog.close() }, cancel);
    const agree = confirm && submit(confirm, danger ? "danger" : "primary");
    if (agree && !content.querySelector("[required]")) afterReading(agree); // one click would be enough
    const footer = h("footer", leave, agree);
    const element = form(finish, content, footer);
    content.append(element.failure);
    const dialog = show(wide ? "ask.wide" : "ask", title, element);
    let running = null; // closing the dialog does not call off what was confirmed, so its result is still given
    dialog.addEventListener("close", () => resolve(running?.catch(() => undefined)));
    async function finish(...values) {
      running = (async () => (await run(...values)) ?? true)();
      await running;
      dialog.close();
    }
  });
}

export function closeAll() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}
