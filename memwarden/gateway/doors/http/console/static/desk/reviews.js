// Memories that wait for a person's decision.

import { call } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { afterReading, button, card, empty, heading, paged, toast, tokenText } from "../lib/ui.js";
import { SCOPES, count, day, memories } from "../lib/words.js";

export default function reviewsPage() {
  const list = paged(async (cursor) => {
    const page = await call("GET /v1/reviews", { cursor, limit: 20 });
    const none = card(
      null,
      null,
      empty(
        "Nothing to review",
        "When an agent draws a general insight from several people, it waits here for your decision.",
      ),
    );
    return [
      page.reviews.length ? page.reviews.map((one) => reviewCard(one, list.reload)) : none,
      page.next_cursor,
    ];
  });
  return [heading("Review queue", "No agent sees these memories until you approve them."), list];
}

function reviewCard({ id, seen, reason, people, sources, memory }, changed) {
  const decide = (verdict) => call(`POST /v1/reviews/{id}/${verdict}`, { id, seen });
  async function approve() {
    await decide("approve").finally(changed);
    toast("Approved. Agents can now use it.");
  }
  async function reject() {
    const body =
      "It is destroyed, which cannot be undone. The memories that it was drawn from stay.";
    if (
      await ask({
        title: "Reject this memory",
        body,
        confirm: "Reject",
        danger: true,
        run: () => decide("reject"),
      })
    )
      toast("Rejected.");
    await changed();
  }
  const [title, advice] =
    reason === "generalisation"
      ? [
          `An insight from ${memories(sources)} of ${count(people, "person", "people")}`,
          "Approve it only if it points to no one person.",
        ]
      : ["Made from data that was corrected", "Approve it only if it is still true."];
  return card(
    title,
    [
      button("Reject", reject, "small.risky"),
      afterReading(button("Approve", approve, "small.primary")),
    ],
    h("p.quote", tokenText([memory.text, ...(memory.steps ?? [])].join("\n"))),
    h(
      "small",
      `${advice} Written by ${memory.owner} on ${day(memory.created_at)}, for ${SCOPES[memory.scope].toLowerCase()} use.`,
    ),
  );
}
