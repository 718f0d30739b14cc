// Labelled fields, and reading them.

import { fill, h } from "./dom.js";
import { problem } from "./ui.js";

let made = 0;

function labelled(label, control, hint, wide) {
  control.id = `field-${++made}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const parts = [
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  ];
  return Object.assign(h(`div.field.${wide ? "wide" : ""}`, parts), { control });
}

/** With `rows`, it takes several lines. Spell checking is off, since a browser may send the text away for it. */
export function textField(label, name, { hint, value = "", wide, ...attributes } = {}) {
  const control = h(attributes.rows ? "textarea" : "input", {
    name,
    autocomplete: "off",
    spellcheck: "false",
    ...attributes,
  });
  return labelled(label, Object.assign(control, { value }), hint, wide);
}

/** `options` maps values to labels. `any` is the label of a first option, which has no value. */
export function selectField(label, name, options, { hint, value, any } = {}) {
  const all = [...(any ? [["", any]] : []), ...Object.entries(options)];
  const control = h(
    "select",
    { name },
    all.map(([key, text]) => h("option", { value: key, selected: key === value }, text)),
  );
  return labelled(label, control, hint);
}

export function checkField(label, name, attributes = {}) {
  return h("label.check", h("input", { type: "checkbox", name, ...attributes }), h("span", label));
}

/** Boxes of which any number may be ticked. `options` maps values to labels, and `ticked` gives the chosen values. */
export function checkGroup(legend, name, options, chosen = []) {
  const boxes = Object.entries(options).map(([value, label]) =>
    checkField(label, name, { value, checked: chosen.includes(value) }),
  );
  const element = h("fieldset", h("legend", legend), boxes);
  const ticked = () => [...element.querySelectorAll(":checked")].map((box) => box.value);
  return Object.assign(element, { ticked });
}

export const row = (...fields) => h("div.row", fields);
export const submit = (label, style = "primary") => h(`button.${style}`, { type: "submit" }, label);
export const split = (text, by = "\n") =>
  (text ?? "")
    .split(by)
    .map((part) => part.trim())
    .filter(Boolean);

/** The fields that are not blank, trimmed. */
export function valuesOf(element) {
  return Object.fromEntries(
    [...new FormData(element)]
      .map(([name, value]) => [name, value.trim()])
      .filter(([, value]) => value),
  );
}

/** A form that runs once at a time, and shows a failure in place without losing what was typed. */
export function form(run, ...children) {
  const failure = h("div.failure");
  const element = h("form", { onsubmit }, children, failure);
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(failure);
    try {
      await run(valuesOf(element), new FormData(element));
    } catch (error) {
      fill(failure, problem(error)).scrollIntoView({ block: "nearest" });
    } finally {
      element.ariaBusy = null;
    }
  }
  return Object.assign(element, { failure });
}
