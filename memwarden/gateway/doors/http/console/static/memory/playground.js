// See what the detector finds in a text.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { form, submit, textField } from "../lib/forms.js";
import { badge, card, empty, heading, region, section, tokenText, toolbar } from "../lib/ui.js";

const SAMPLE =
  "Maria Keller called from +1 415 555 0134 about order 88231. Send the refund to DE89 3704 0044 0532 0130 00 and confirm to maria.keller@example.com by Friday.";

export default function playgroundPage() {
  const hint = empty(
    "Try a text",
    "You will see what is detected, and what an agent would read in its place.",
  );
  const result = region(
    async (text) =>
      text === undefined ? hint : resultView(text, await call("POST /v1/redact", { text })),
    hint,
  );
  const input = form(
    ({ text = "" }) => result.reload(text),
    textField("Text", "text", { rows: 10, required: true, value: SAMPLE }),
    toolbar(submit("Redact")),
  );
  input.addEventListener("input", () => result.reload()); // a result is of the text that it was given
  result.ariaLive = "polite";
  return [
    heading(
      "Redaction playground",
      "Try the detector under the policy in force. The text is not stored.",
    ),
    h("div.columns", card("Input", null, input), card("Result", null, result)),
  ];
}

function resultView(text, { text: redacted, spans }) {
  const letters = [...text]; // the gateway counts code points
  const cut = (start, end) => letters.slice(start, end).join("");
  const marked = spans.map((span, at) => [
    cut(spans[at - 1]?.end ?? 0, span.start),
    h("mark", { title: span.type }, cut(span.start, span.end)),
  ]);
  const types = [...new Set(spans.map((span) => span.type))].map((type) =>
    badge(`${type} × ${spans.filter((span) => span.type === type).length}`),
  );
  return [
    section("What an agent reads", h("p.quote", tokenText(redacted))),
    section(
      "What was detected",
      h("p.quote.text", marked, cut(spans.at(-1)?.end ?? 0)),
      spans.length ? toolbar(types) : h("p.muted", "Nothing was detected."),
    ),
    h(
      "small",
      "No detector finds everything. What it misses is still stored encrypted, and goes when the person is erased.",
    ),
  ];
}
