// The policy format, by example.

import { panel } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { facts, prose, section } from "../lib/ui.js";
import { CLASSIFICATIONS, DOING, KINDS, SCOPES, SOURCES, sentence } from "../lib/words.js";

// Together, in this order, the examples are a valid policy.
const EXAMPLES = [
  [
    "Roles",
    "A key or a sign-in carries roles. A role has the rules of those that it inherits.",
    `version: 1
roles:
  agent: {}
  support: {inherits: [agent]}
  admin: {}`,
  ],
  [
    "Allow something",
    "Whatever no rule allows is denied. A list that you leave out means all. One classification does not imply those below it.",
    `rules:
  - id: agents-remember
    roles: [agent]
    operations: [read, search, write]
    classifications: [public, internal, confidential]
  - {id: admins-manage, roles: [admin], operations: [manage, audit]}`,
  ],
  [
    "Forbid something",
    "A deny wins over every allow. `agents` names single agents or users.",
    `  - id: crawler-keeps-out
    effect: deny
    agents: [crawler]
    operations: [read, search]`,
  ],
  [
    "Office hours",
    "Minute, hour, day, month and weekday. The last hour counts whole, so nine to five is `9-16`: from 09:00 to 16:59.",
    `  - id: support-reveals
    roles: [support]
    operations: [reveal]
    access_hours: "* 9-16 * * mon-fri"
    timezone: Europe/Berlin
    require_justification: true`,
  ],
  [
    "Keep for a limited time",
    "It holds for what is written from now on. The shortest time wins.",
    `  - id: notes-expire
    roles: [agent]
    operations: [write]
    kinds: [working]
    classifications: [public, internal, confidential]
    retention_days: 30`,
  ],
  [
    "A purpose",
    "The rule reaches a person only while its purpose is open. With the basis `consent`, that is once they agree. With `contract`, `legal_obligation`, `vital_interests`, `public_task` or `legitimate_interests`, it is until they object.",
    `  - {id: campaigns, agents: [mailer], operations: [search], purpose: marketing}
purposes:
  marketing: {basis: consent, description: Offers by e-mail}`,
  ],
  [
    "Sensitive topics",
    "Raise the classification of, or refuse, a memory on `health`, `religion`, `politics`, `union`, `sexuality`, `ethnicity` or `criminal`. The detector misses some.",
    `sensitive:
  health: {classification: confidential}
  politics: {action: reject}`,
  ],
  [
    "Personal data",
    "`tokenize` puts a placeholder in its place, `drop` discards it, `reject` refuses the memory, and `keep` leaves it in the text.",
    `pii:
  CARD: {action: reject}
  EMPLOYEE_ID: {pattern: 'EMP-\\d{6}', classification: confidential}`,
  ],
];

export function showHelp() {
  const operations = Object.entries(DOING).map(([name, words]) => [name, sentence(words)]);
  const words = (labels) =>
    Object.entries(labels)
      .map(([name, label]) =>
        name === label.toLowerCase() ? name : `${name} (${label.toLowerCase()})`,
      )
      .join(", ");
  panel(
    "How to write a policy",
    EXAMPLES.map(([title, text, example]) =>
      section(title, h("p", prose(text)), h("pre", example)),
    ),
    section("Operations", facts(Object.fromEntries(operations))),
    section(
      "Which memories",
      facts({
        scopes: words(SCOPES),
        classifications: words(CLASSIFICATIONS),
        kinds: words(KINDS),
        sources: words(SOURCES),
      }),
    ),
  );
}
