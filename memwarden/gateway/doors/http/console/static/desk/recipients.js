// The other systems that are told of erasures, corrections and choices, and what they confirmed.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, button, muted, table, toast } from "../lib/ui.js";
import { count, moment } from "../lib/words.js";

const CONFIRMATIONS = {
  confirmed: ["Confirmed", "good"],
  waiting: ["Not confirmed yet", "warn"],
  given_up: ["Never confirmed", "bad"],
};

/** For a receipt: who has confirmed this erasure. */
export function recipientsTable(recipients) {
  const columns = {
    System: (one) => h("strong", one.name),
    Status: (one) => badge(...CONFIRMATIONS[one.status]),
    When: (one) => one.confirmed_at && moment(one.confirmed_at),
  };
  return table(columns, recipients);
}

/** A button that sends all that waits at once. */
export function resendButton(changed) {
  async function resend() {
    const { webhooks } = await call("POST /v1/webhooks/deliver").finally(changed);
    const silent = webhooks.filter((one) => one.waiting > 0).map((one) => one.name);
    toast(
      silent.length > 0 ? `Still not confirmed by: ${silent.join(", ")}.` : "Nothing waits now.",
    );
  }
  return button("Send again now", resend, "small");
}

function waiting(system) {
  if (system.waiting === 0) return muted("None");
  return [count(system.waiting, "message"), h("small", `Since ${moment(system.waiting_since)}`)];
}

function givenUp(system) {
  if (system.given_up === 0) return muted("None");
  return [count(system.given_up, "message"), h("small.flag", "Tell it in another way")];
}

/** For the first page: the systems that are behind. */
export function unconfirmedView(systems, changed) {
  const columns = {
    System: (one) => h("strong", one.name),
    "Still being sent": waiting,
    "Last try": (one) => one.failure ?? "",
    "No longer sent": givenUp,
  };
  return {
    content: table(columns, systems),
    actions: systems.some((one) => one.waiting > 0) && resendButton(changed),
  };
}
