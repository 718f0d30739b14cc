// Memories that wait for a person's decision.

import { call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { button, card, empty, heading, paged, section, toast, tokenText } from "../lib/ui.js";
import { SOURCES, count, day } from "../lib/words.js";

const REASONS = {
  generalisation: ["A general insight", "Approve it only if it points to no one person. Agents can then use it for everyone."],
  contradiction: ["A memory in doubt", "Something newer may contradict it. Approve it if it is true."],
  conflict: ["Two memories disagree", "Approve the first if it is the true one."],
};

export default function reviewsPage() {
  const list = paged(async (cursor) => {
    const page = await call("GET /v1/reviews", { cursor, limit: 20 });
    const none = card(null, null, empty("Nothing to review", "General insights and memories that disagree will wait here for your decision."));
    return [page.reviews.length ? page.reviews.map((one) => reviewCard(one, list.reload)) : none, page.next_cursor];
  });
  return [heading("Review queue", "Memories that need a person's decision before agents rely on them."), list];
}

function quoted(title, memory) {
  return section(title, h("p.quote", tokenText(memory.text)), h("small", `${SOURCES[memory.source]} · written by ${memory.owner} · ${day(memory.occurred_at)}`));
}

function reviewCard(one, changed) {
  const [title, advice] = REASONS[one.reason] ?? REASONS.contradiction;
  const decide = (verdict) => call(`POST /v1/reviews/{id}/${verdict}`, { id: one.id, seen: one.seen });
  async function approve() {
    await decide("approve").finally(changed);
    toast("Approved.");
  }
  async function reject() {
    if (await ask({ title: "Reject this memory", body: "Agents will not use it.", confirm: "Reject", danger: true, run: () => decide("reject") })) toast("Rejected.");
    await changed();
  }
  const first = quoted(one.people ? `Drawn from ${count(one.people, "person", "people")}` : "Waiting for you", one.memory);
  const actions = [button("Reject", reject, "small.risky"), button("Approve", approve, "small.primary")];
  return card(title, actions, h("p.muted", advice), one.other ? h("div.columns", first, quoted("It disagrees with", one.other)) : first);
}
