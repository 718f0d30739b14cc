// The edit that has not been applied. It lasts from page to page, and leaving the console warns of it.

import { checkField } from "../lib/forms.js";

export const draft = { text: null, base: null };

export const draftField = (attributes) =>
  draft.text !== null && checkField("Use my draft from the editor", "draft", attributes);

addEventListener("beforeunload", (event) => draft.text !== null && event.preventDefault());
