// Calls to the gateway, as the signed-in person.

import { ask } from "./dialog.js";
import { textField } from "./forms.js";
import { plainly } from "./words.js";

export const session = { me: null, csrf: "", keyId: null, sso: false, ended: () => {} };

/** Whether the policy gives this person any of these operations. It only hides things: the gateway decides. */
export const may = (...operations) => operations.some((one) => session.me.operations.includes(one));

export class Problem extends Error {
  constructor(status, title, detail) {
    super(detail);
    Object.assign(this, { status, title });
  }

  /** Whether the request may have been carried out all the same. */
  get isUnanswered() {
    return this.status === 0 || this.status >= 500;
  }
}

function unanswered() {
  throw new Problem(
    0,
    "No connection",
    "The gateway did not answer. Check your connection, then try again.",
  );
}

export async function send(method, path, body) {
  const headers = {
    "X-CSRF-Token": session.csrf,
    ...(body && { "Content-Type": "application/json" }),
  };
  const response = await fetch(`/console${path}`, {
    method,
    headers,
    body: body && JSON.stringify(body),
  }).catch(unanswered);
  if (!response.ok) {
    const problem = await response.json().catch(() => ({}));
    const detail =
      problem.detail ??
      `The server answered with status ${response.status}. Try again in a moment.`;
    const aboutPolicy = path.startsWith("/api/v1/policy") && response.status === 422; // it quotes the admin's own text
    throw new Problem(
      response.status,
      problem.title ?? "Something went wrong",
      aboutPolicy ? detail : plainly(detail),
    );
  }
  if (response.status === 204) return null;
  const isJson = response.headers.get("Content-Type") === "application/json";
  return (isJson ? response.json() : response.blob()).catch(unanswered);
}

function request(route, fields) {
  const [method, template] = route.split(" ");
  const rest = Object.fromEntries(
    Object.entries(fields).filter(([, value]) => value !== undefined),
  );
  const path = template.replace(/\{(\w+)\}/g, (_, name) => {
    const value = rest[name];
    delete rest[name];
    return encodeURIComponent(value);
  });
  const inUrl = method === "GET" || method === "DELETE";
  return inUrl
    ? send(method, `/api${path}?${new URLSearchParams(rest)}`)
    : send(method, `/api${path}`, rest);
}

let reason = null; // the answer to the policy's demand for a justification, which holds for the present page
export const forgetReason = () => (reason = null);

export function askReason(title, intro, confirm = "Continue") {
  const field = textField("Reason", "justification", {
    required: true,
    hint: "It is kept in the audit log, with your name.",
  });
  return ask({ title, body: [intro, field], confirm, run: (values) => values.justification });
}

/** `call("GET /v1/memories/{id}", {id})`. If the policy wants a justification, the person is asked for one. */
export async function call(route, fields = {}) {
  try {
    return await request(route, fields);
  } catch (error) {
    if (error.status === 401) session.ended();
    if (error.status !== 403 || fields.justification || !error.message.includes("`justification`"))
      throw error;
    reason ??= askReason("Say why you need this", "The policy allows this only with a reason.");
    const justification = await reason;
    if (justification) return call(route, { ...fields, justification });
    forgetReason();
    throw error;
  }
}

/**
 * Make a change whose answer may get lost. If it fails in a way that this try or an earlier one would explain,
 * `isDone` looks whether it has happened, and what that gives stands for the answer.
 */
export async function surely(change, isDone) {
  try {
    return await change();
  } catch (error) {
    if (!error.isUnanswered && ![404, 409, 412].includes(error.status)) throw error;
    const done = await isDone().catch(() => false);
    if (done) return done;
    throw error;
  }
}
