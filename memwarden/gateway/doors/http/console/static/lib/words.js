// The gateway's names, in plain words.

export const KINDS = {
  episodic: "Event",
  semantic: "Fact",
  procedural: "Skill",
  working: "Working note",
};
export const SCOPES = { private: "Private", team: "Team", organization: "Organization" };
export const SOURCES = {
  user: "Said by a user",
  verified_tool: "Verified tool",
  model_summary: "Model's summary",
  external: "External",
};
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
export const DOING = {
  read: "open memories",
  search: "search one person's memories",
  search_all: "search across people",
  write: "add memories",
  update: "change memories",
  delete: "delete memories",
  reveal: "see the real values behind placeholders",
  generalize: "draw lessons from several people's memories",
  erase: "erase people",
  export: "export people's data",
  hold: "place holds and restrictions",
  review: "review memories",
  audit: "read the audit log",
  audit_detail: "see the people, questions and reasons in the audit log",
  manage: "change the policy and issue keys",
};
export const TOPICS = {
  health: "Health",
  religion: "Religion",
  politics: "Politics",
  union: "Trade union",
  sexuality: "Sexuality",
  ethnicity: "Ethnic origin",
  criminal: "Criminal record",
};
export const BASES = {
  consent: "Consent",
  contract: "Contract",
  legal_obligation: "Legal obligation",
  vital_interests: "Vital interests",
  public_task: "Public task",
  legitimate_interests: "Legitimate interests",
};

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
  subjects: "the people whom it is about",
  text: "the text",
  query: "the question",
  entity: "“Who or what”",
  relation: "“Relation”",
  value: "“Value”",
  name: "the name",
  teams: "the teams",
  agent_id: "the agent or user",
  max_age_days: "the age",
  as_of: "“As it stood at”",
  at: "the time",
  task: "the task",
};

/** A message that was written for a program's author, in the words of the console. */
export function plainly(message) {
  return message
    .replace(/ \(`memwarden [^`]*`\)/g, "")
    .replace(/ `memwarden [^`]*` (?:lists|shows) them\./g, "")
    .replace(/ with `memwarden [^`]*`/g, "")
    .replace(/\bthis principal\b/gi, (words) => `${words.slice(0, 4)} agent or user`)
    .replace(
      /\b(episodic|semantic|procedural|working) memories\b/g,
      (_, kind) => `${KINDS[kind].toLowerCase()}s`,
    )
    .replace(/\bwith source (\w+)/g, (whole, name) =>
      name in SOURCES ? `with the source “${SOURCES[name]}”` : whole,
    )
    .replace(/(?<![`'\w])(search_all|audit_detail)\b/g, (name) => `“${OPERATIONS[name]}”`)
    .replace(/`(?:\w+\.)?(\w+)(?:\[\d+\])?`/g, (whole, name) =>
      Object.hasOwn(FIELDS, name) ? FIELDS[name] : whole,
    )
    .replace(/\bEntry \d+ of /g, "")
    .replace(/(?<!`)\bsubject\b/g, "person")
    .replace(/(?<!`)\bidentifiers\b/g, "names, addresses or numbers")
    .replace(/(?<!`)\bidentifier\b/g, "name, address or number")
    .replace(/^[a-z]/, (letter) => letter.toUpperCase());
}

export const sentence = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
export const listed = (words, type = "conjunction") =>
  new Intl.ListFormat("en-GB", { type }).format(words);
export const either = (words) => listed(words, "disjunction");
export const number = (count) => count.toLocaleString("en");
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
export const memories = (n) => count(n, "memory", "memories");
export const shortId = (id) => id.slice(-8);

const DAY = { day: "numeric", month: "short", year: "numeric" };

/** A date without a time, such as a deadline, is the same day in every time zone. */
export const day = (text) =>
  new Date(text).toLocaleDateString("en-GB", {
    ...DAY,
    ...(text.length === 10 && { timeZone: "UTC" }),
  });
export const moment = (text, more) =>
  new Date(text).toLocaleString("en-GB", { ...DAY, hour: "2-digit", minute: "2-digit", ...more });
export const exactly = (text) => moment(text, { second: "2-digit", timeZoneName: "short" });
