// The edit that has not been applied. It lasts from page to page and over a reload. Leaving the console warns of it.

import { checkField } from "../lib/forms.js";
import { keep, kept } from "../lib/kept.js";

export const draft = kept("draft") ?? { text: null, base: null };

/** `base` is the version that was edited. */
export function setDraft(text, base = null) {
  keep("draft", Object.assign(draft, { text, base }));
}

export const draftField = (attributes) =>
  draft.text !== null && checkField("Use my draft from the editor", "draft", attributes);

addEventListener("beforeunload", (event) => draft.text !== null && event.preventDefault());
