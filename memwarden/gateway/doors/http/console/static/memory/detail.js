// One memory as it is now: its text, fields, versions and related memories.
// All come in one answer, so a placeholder means the same value wherever it stands in the panel.

import { askReason, call, may } from "../lib/api.js";
import { panel } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { go } from "../lib/navigation.js";
import {
  badge,
  bullets,
  button,
  empty,
  facts,
  muted,
  notice,
  region,
  section,
  table,
  tokenText,
  toolbar,
} from "../lib/ui.js";
import { CLASSIFICATIONS, KINDS, SCOPES, SOURCES, TOPICS, memories, moment } from "../lib/words.js";
import { correct, pin, remove, restore, rollBack, settle } from "./changes.js";
import { traceView } from "./trace.js";

const REVEALED = "Real values are shown where your roles allow. This was logged with your reason.";

/** `found` is the memory as a list showed it. `changed` is called when the list may be out of date. */
export function showMemory(found, changed) {
  const trail = [found]; // from the one that was opened to the one that is shown
  const lookUp = (more) =>
    call("GET /v1/memories/{id}/versions", { id: trail.at(-1).id, related: "all", ...more });
  const asListed = async () => ({ memories: [found], related: {} }); // for whoever may search, and not open
  const look = may("read") ? lookUp : asListed;

  const content = region(async (justification) => {
    const back =
      trail.length > 1 && toolbar(button("Back", () => (trail.pop(), content.reload()), "small"));
    const revealing = justification && { reveal: true, justification, related: "conflict" };
    try {
      const page = await look(revealing);
      fill(shown.querySelector("h2"), KINDS[page.memories[0].kind]);
      return [back, memoryView(page, trail.at(-1), Boolean(revealing), acts)];
    } catch (error) {
      if (error.status !== 404) throw error;
      changed();
      const why =
        "It was deleted, erased or restricted, it expired, or your roles do not let you open it.";
      return [back, empty("This memory is not available", why)];
    }
  });
  const shown = panel(KINDS[found.kind], content);
  // While the person was in another tab, the memory may have been changed or destroyed.
  const lookAgain = () => document.hidden || content.reload();
  document.addEventListener("visibilitychange", lookAgain);
  shown.addEventListener("close", () =>
    document.removeEventListener("visibilitychange", lookAgain),
  );

  const acts = {
    look,
    open: (memory) => (trail.push(memory), content.reload()),
    hide: () => content.reload(),
    async reveal() {
      const intro =
        "You will see the personal data that your roles allow, in this memory and its versions.";
      const justification = await askReason("Reveal the real values", intro, "Reveal");
      if (justification) await content.reload(justification);
    },
    /** A button's work, which `ends` the memory or not. Even if it fails, panel and list show what is true after it. */
    changing:
      (change, { ends } = {}) =>
      async () => {
        try {
          const isDone = await change();
          if (isDone && ends && trail.length === 1) shown.close();
        } finally {
          trail[trail.length - 1] = { id: trail.at(-1).id };
          if (look === asListed) shown.close();
          await Promise.all([shown.open && content.reload(), changed()]);
        }
      },
  };
}

function memoryView(page, listed, isRevealed, acts) {
  const [memory] = page.memories;
  const isNewer = listed.version < memory.version;
  const mayUpdate = may("update");
  const removing = acts.changing(() => remove(acts.look), { ends: true });
  return [
    isNewer &&
      notice(
        "info",
        `The list showed version ${listed.version}. This is version ${memory.version}, which holds now.`,
      ),
    isRevealed && notice("warn", REVEALED),
    memory.state === "archived" &&
      notice(
        "info.problem",
        "It is archived, so agents do not find it.",
        mayUpdate &&
          button(
            "Restore",
            acts.changing(() => restore(memory)),
          ),
      ),
    h("p.quote", tokenText(memory.text)),
    toolbar(
      may("reveal") &&
        may("read") &&
        (isRevealed ? button("Hide the values", acts.hide) : button("Reveal", acts.reveal)),
      mayUpdate &&
        may("read") &&
        button(
          "Correct",
          acts.changing(() => correct(memory)),
        ),
      mayUpdate &&
        button(
          memory.pinned ? "Unpin" : "Pin",
          acts.changing(() => pin(memory)),
        ),
      may("audit") && button("Who read it", () => go("audit/log", { memory_id: memory.id })),
      may("delete") && button("Delete", removing, "risky"),
    ),
    memory.conflicts_with && conflictView(memory, page.related.conflict?.[0], removing, acts),
    fieldsOf(memory),
    listed.trace && !isNewer && traceView(listed),
    may("read") && versionsView(page, acts),
    page.related.sources && lineageView(page, acts),
  ];
}

function conflictView(memory, other, removing, acts) {
  // A fact that wins becomes the other's next version.
  const settling = (keep) =>
    acts.changing(() => settle(memory, keep), { ends: keep === "this" && memory.entity && other });
  return notice(
    "warn.part",
    h("strong", "It disagrees with another memory"),
    other ? link(other, acts) : muted("The other is gone, or you may not read it."),
    other &&
      h(
        "small",
        `${SOURCES[other.source]}, written by ${other.owner}, ${moment(other.occurred_at)}`,
      ),
    memory.state === "conflict" && h("p", "Until this is settled, agents recall only the other."),
    toolbar(
      may("update") && [
        button("This one is right", settling("this"), "small"),
        button("Both are right", settling("both"), "small"),
      ],
      may("delete") && button("The other is right", removing, "small"),
    ),
  );
}

const link = (memory, acts) => button(tokenText(memory.text), () => acts.open(memory), "link");

function fieldsOf(memory) {
  const json = (value) =>
    value && Object.keys(value).length > 0 && h("code", JSON.stringify(value));
  const topics = memory.categories.map((topic) => badge(TOPICS[topic], "warn"));
  return facts({
    About: memory.subjects.join(", ") || "Nobody",
    Access: `${SCOPES[memory.scope]}${memory.team ? ` (${memory.team})` : ""}, ${CLASSIFICATIONS[memory.classification].toLowerCase()}`,
    "Sensitive topics": topics.length > 0 && toolbar(topics),
    Source: `${SOURCES[memory.source]}, written by ${memory.owner}`,
    Happened: moment(memory.occurred_at),
    Expires: memory.expires_at ? moment(memory.expires_at) : "Never",
    Importance: `${Math.round(memory.importance * 100)}%`,
    Confidence: memory.confidence != null && `${Math.round(memory.confidence * 100)}%`,
    Task: memory.task,
    "Why it is kept": memory.purpose && tokenText(memory.purpose),
    Tags: memory.tags?.length > 0 && tokenText(memory.tags.join(", ")),
    Steps: memory.steps && bullets(memory.steps.map(tokenText)),
    Metadata: json(memory.metadata),
    Approvals: json(memory.authority),
    Id: h("code", memory.id),
  });
}

function versionsView({ memories: versions, next_cursor: older }, acts) {
  const [memory] = versions;
  const rollingBack = (earlier) =>
    button(
      "Roll back",
      acts.changing(() => rollBack(memory, earlier)),
      "small",
    );
  const columns = {
    Version: (one) => [one.version, h("small", moment(one.valid_from))],
    Text: (one) => tokenText(one.text),
    Actions: (one) =>
      toolbar(one === memory ? badge("Holds now", "good") : may("update") && rollingBack(one)),
  };
  return section(
    "Versions",
    table(columns, versions),
    older && muted("Older versions are kept, and not shown here."),
  );
}

function lineageView({ memories: [memory], related }, acts) {
  const unseen = memory.derived_from.length - related.sources.length;
  const list = (intro, shown) =>
    shown.length > 0 && [muted(intro), bullets(shown.map((one) => link(one, acts)))];
  return section(
    "Lineage",
    !memory.derived_from.length && muted("It was written directly, not made from other memories."),
    list("It was made from:", related.sources),
    unseen > 0 && muted(`It was made from ${memories(unseen)} not shown here.`),
    list("Made from it:", related.dependents),
  );
}
