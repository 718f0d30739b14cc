// The gateway's names, in plain words.

export const KINDS = { episodic: "Event", semantic: "Fact", procedural: "Skill", working: "Working note" };
export const SCOPES = { private: "Private", team: "Team", organization: "Organization" };
export const SOURCES = { user: "Said by a user", verified_tool: "Verified tool", model_summary: "Model's summary", external: "External" };
export const CLASSIFICATIONS = {
  public: "Public",
  internal: "Internal",
  confidential: "Confidential",
  restricted: "Restricted",
};
export const MEMORY_OPERATIONS = {
  read: "Read",
  search: "Search",
  search_all: "Search everyone",
  write: "Write",
  update: "Update",
  delete: "Delete",
  reveal: "Reveal",
  generalize: "Generalize",
};
export const OTHER_OPERATIONS = {
  erase: "Erase",
  export: "Export",
  hold: "Hold",
  review: "Review",
  audit: "Audit",
  audit_detail: "Audit detail",
  manage: "Manage",
};
export const OPERATIONS = { ...MEMORY_OPERATIONS, ...OTHER_OPERATIONS };

// The fields that the gateway's messages name, as the forms call them.
const FIELDS = {
  identifiers: "a name, address or number",
  add: "a name, address or number",
  subject: "the person's id",
  received: "the date of receipt",
  reference: "your reference",
  reason: "the reason",
  wrong: "the wrong words",
  right: "the right words",
  mentions_only: "“Mentions only”",
};

/** A message that was written for a program's author, in the words of the console. */
export function plainly(message) {
  return message
    .replace(/ \(`memwarden [^`]*`\)/g, "")
    .replace(/`(?:\w+\.)?(\w+)(?:\[\d+\])?`/g, (whole, name) => (Object.hasOwn(FIELDS, name) ? FIELDS[name] : whole))
    .replace(/\bEntry \d+ of /g, "")
    .replace(/(?<!`)\bsubject\b/g, "person")
    .replace(/(?<!`)\bidentifiers\b/g, "names, addresses or numbers")
    .replace(/(?<!`)\bidentifier\b/g, "name, address or number")
    .replace(/^[a-z]/, (letter) => letter.toUpperCase());
}

export const sentence = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
export const number = (count) => count.toLocaleString("en");
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const memories = (n) => count(n, "memory", "memories");
export const shortId = (id) => id.slice(-8);

const DAY = { day: "numeric", month: "short", year: "numeric" };

/** A date without a time, such as a deadline, is the same day in every time zone. */
export const day = (text) =>
  new Date(text).toLocaleDateString("en-GB", { ...DAY, ...(text.length === 10 && { timeZone: "UTC" }) });
export const moment = (text, more) =>
  new Date(text).toLocaleString("en-GB", { ...DAY, hour: "2-digit", minute: "2-digit", ...more });
export const exactly = (text) => moment(text, { second: "2-digit", timeZoneName: "short" });
