// What the first page looks at, most urgent first.
//
// A check gives `{content, actions}` if it needs someone, a sentence if all is in order, and null
// if this installation does not use what it looks at.

import { isNearQuota, memoriesOf } from "../admin/tenant.js";
import { erasureTable } from "../desk/erasures.js";
import { quarantineTable } from "../desk/quarantines.js";
import { unconfirmedView } from "../desk/recipients.js";
import { SOON_DAYS, requestTable } from "../desk/requests.js";
import { call, session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { badge, muted, notice, prose, table } from "../lib/ui.js";
import { count, day, moment, number } from "../lib/words.js";

const MOST_ROWS = 8;
const KEY_DAYS = 14;
const DAY_MILLISECONDS = 86_400_000;

const link = (path, label) => h("a.button.small", { href: `#/${path}` }, label);

/** The table of the first few rows, and a word on the others. */
function firstOf(rows, tableOf) {
  const more = rows.length - MOST_ROWS;
  return [tableOf(rows.slice(0, MOST_ROWS)), more > 0 && muted(`And ${number(more)} more.`)];
}

async function dueRequests(changed) {
  const { requests } = await call("GET /v1/requests");
  const due = requests.filter((one) => one.days_left <= SOON_DAYS);
  if (requests.length === 0) return "No request is open.";
  if (due.length === 0) {
    const open = count(requests.length, "request is", "requests are");
    return `${open} open. The next is due on ${day(requests[0].deadline)}.`;
  }
  return {
    content: firstOf(due, (rows) => requestTable(rows, "open", changed)),
    actions: link("desk/requests", `All open requests (${number(requests.length)})`),
  };
}

async function unfinishedErasures(changed) {
  const unfinished = [];
  let cursor;
  do {
    const page = await call("GET /v1/erasures", { cursor, limit: 1000 });
    unfinished.push(...page.erasures.filter((one) => ["running", "held"].includes(one.status)));
    cursor = page.next_cursor;
  } while (cursor);
  if (unfinished.length === 0) return "No erasure is running, or waiting for a hold.";
  return {
    content: firstOf(unfinished, (rows) => erasureTable(rows, { changed })),
    actions: link("desk/erasures", "All erasures"),
  };
}

async function unconfirmedMessages(changed) {
  const { webhooks } = await call("GET /v1/webhooks");
  const behind = webhooks.filter((one) => one.waiting > 0 || one.given_up > 0);
  if (webhooks.length === 0) return null;
  if (behind.length === 0) return "Your other systems have confirmed all that they were told.";
  return unconfirmedView(behind, changed);
}

async function openQuarantines(changed) {
  const { quarantines } = await call("GET /v1/quarantines");
  if (quarantines.length === 0) return "No agent is in quarantine.";
  return {
    content: firstOf(quarantines, (rows) => quarantineTable(rows, changed)),
    actions: link("desk/quarantines", "All quarantines"),
  };
}

async function expiringKeys() {
  const { keys } = await call("GET /v1/keys");
  const horizon = Date.now() + KEY_DAYS * DAY_MILLISECONDS;
  const endOf = (key) => (key.expires_at ? Date.parse(key.expires_at) : Infinity);
  const working = keys.filter((key) => key.status === "active" && !key.replaced_by);
  const expiring = working.filter((key) => endOf(key) < horizon);
  if (expiring.length === 0) return `No key needs renewing within ${KEY_DAYS} days.`;
  expiring.sort((a, b) => endOf(a) - endOf(b));
  const columns = {
    "Agent or user": (key) => h("strong", key.name),
    "Last used": (key) => (key.last_used_at ? moment(key.last_used_at) : muted("Never")),
    "Stops working": (key) => badge(moment(key.expires_at), "warn"),
  };
  return {
    content: firstOf(expiring, (rows) => table(columns, rows)),
    actions: link("policy/credentials", "Renew in Credentials"),
  };
}

async function unservedLanguages() {
  const { language_advice: advice } = await call("GET /v1/housekeeping");
  return advice && { content: notice("warn", prose(advice)) };
}

async function fullTenants() {
  const { tenants } = await call("GET /v1/tenants");
  const own = session.me.tenant;
  const near = tenants.filter(isNearQuota);
  if (near.length === 0 && !own) return "No tenant is near its limit of memories.";
  if (near.length === 0) return tenants[0].max_memories && "There is room for more memories.";
  const columns = { Tenant: (one) => h("strong", one.name), Memories: memoriesOf };
  const advice = own ? "Ask whoever runs this service for more room." : "";
  return {
    content: [
      firstOf(near, (rows) => table(columns, rows)),
      muted(`At the limit, new memories are refused. ${advice}`),
    ],
    actions: !own && link("admin/tenants", "All tenants"),
  };
}

async function waitingReviews() {
  const { reviews, next_cursor: more } = await call("GET /v1/reviews", { limit: 1 });
  if (reviews.length === 0 && !more) return "No memory waits for review.";
  return {
    content: h("p", "Some memories wait for your decision. No agent sees them until then."),
    actions: link("desk/reviews", "Review them"),
  };
}

export const CHECKS = [
  { title: "Requests that are late or due soon", needs: ["erase"], run: dueRequests },
  { title: "Erasures that are not finished", needs: ["erase"], run: unfinishedErasures },
  {
    title: "Other systems that have not confirmed",
    needs: ["erase", "hold", "manage"],
    run: unconfirmedMessages,
  },
  { title: "Agents in quarantine", needs: ["hold", "manage"], run: openQuarantines },
  { title: "Keys that expire soon", needs: ["manage"], run: expiringKeys },
  { title: "Memories in other languages", needs: ["manage"], run: unservedLanguages },
  {
    title: "Near the limit of memories",
    needs: ["manage"],
    applies: () => Boolean(session.me.tenant || session.me.has_tenants),
    run: fullTenants,
  },
  { title: "Waiting for review", needs: ["review"], run: waitingReviews },
];
