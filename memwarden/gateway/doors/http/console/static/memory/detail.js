// One memory: its fields, score, versions and lineage, and reveal, pin and delete.

import { askReason, call, may } from "../lib/api.js";
import { ask, panel } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { go } from "../lib/navigation.js";
import {
  bullets,
  button,
  facts,
  muted,
  notice,
  paged,
  region,
  section,
  table,
  toast,
  tokenText,
  toolbar,
} from "../lib/ui.js";
import { CLASSIFICATIONS, KINDS, SCOPES, SOURCES, moment } from "../lib/words.js";
import { traceView } from "./trace.js";

const MOST_SOURCES = 20;

export function showMemory(memory, changed) {
  const { id } = memory;
  const content = h("div.stack");
  const shown = panel(KINDS[memory.kind], content);
  const history = may("read") && [
    section("Versions", versions(id)),
    section(
      "Lineage",
      region(() => lineage(memory, changed)),
    ),
  ];

  async function reveal() {
    const justification = await askReason(
      "Reveal the real values",
      "You will see the personal data that your roles allow.",
      "Reveal",
    );
    if (justification)
      draw(
        await call("GET /v1/memories/{id}/versions", {
          id,
          reveal: true,
          justification,
          limit: 1,
          cursor: memory.version,
        }).then((page) => page.memories[0]),
      );
  }
  async function pin() {
    const updated = await call("PATCH /v1/memories/{id}", { id, pinned: !memory.pinned, if_version: memory.version });
    toast(memory.pinned ? "Unpinned." : "Pinned. Upkeep will leave it alone.");
    shown.close();
    await changed();
    showMemory({ ...memory, pinned: !memory.pinned, ...updated }, changed);
  }
  async function remove() {
    const body = "Every version of it is destroyed, and so is what was derived from it. This cannot be undone.";
    if (
      !(await ask({
        title: "Delete this memory",
        body,
        confirm: "Delete",
        danger: true,
        run: () => call("DELETE /v1/memories/{id}", { id, if_version: memory.version }),
      }))
    )
      return;
    toast("The memory is deleted.");
    shown.close();
    await changed();
  }
  function draw(revealed) {
    fill(
      content,
      revealed && notice("warn", "Real values are shown where your roles allow. This was logged with your reason."),
      h("p.quote", tokenText((revealed ?? memory).text)),
      toolbar(
        may("reveal") && (revealed ? button("Hide the values", () => draw()) : button("Reveal", reveal)),
        may("update") && button(memory.pinned ? "Unpin" : "Pin", pin),
        may("audit") && button("Who read it", () => go("audit/log", { memory_id: id })),
        may("delete") && button("Delete", remove, "risky"),
      ),
      fieldsOf(revealed ?? memory),
      memory.trace && section(`Score ${memory.score.toFixed(3)}`, traceView(memory.trace)),
      history,
    );
    if (content.drawn) content.querySelector("button")?.focus();
    content.drawn = true;
  }
  draw();
}

function fieldsOf(memory) {
  const json = (value) => value && Object.keys(value).length > 0 && h("code", JSON.stringify(value));
  return facts({
    About: memory.subjects.join(", ") || "Nobody",
    Access: `${SCOPES[memory.scope]}${memory.team ? ` (${memory.team})` : ""}, ${CLASSIFICATIONS[memory.classification].toLowerCase()}`,
    Source: `${SOURCES[memory.source]}, written by ${memory.owner}`,
    Happened: moment(memory.occurred_at),
    Expires: memory.expires_at ? moment(memory.expires_at) : "Never",
    Importance: memory.importance,
    Confidence: memory.confidence?.toFixed(2),
    Task: memory.task,
    Purpose: memory.purpose && tokenText(memory.purpose),
    Tags: memory.tags?.length > 0 && tokenText(memory.tags.join(", ")),
    Steps: memory.steps && bullets(memory.steps.map(tokenText)),
    Metadata: json(memory.metadata),
    Authority: json(memory.authority),
    Id: h("code", memory.id),
  });
}

function versions(id) {
  const columns = {
    Version: (one) => one.version,
    From: (one) => h("span.nowrap", moment(one.valid_from)),
    Text: (one) => tokenText(one.text),
  };
  return paged(async (cursor) => {
    const page = await call("GET /v1/memories/{id}/versions", { id, cursor, limit: 10 });
    return [table(columns, page.memories), page.next_cursor];
  });
}

async function lineage(memory, changed) {
  if (!memory.derived_from.length) return muted("It was written directly, not derived from other memories.");
  async function source(id) {
    try {
      const found = await call("GET /v1/memories/{id}", { id });
      return button(tokenText(found.text), () => showMemory(found, changed), "link");
    } catch (error) {
      if (error.status !== 404) throw error;
      return muted("A memory that is gone, or that you may not read");
    }
  }
  const more = memory.derived_from.length - MOST_SOURCES;
  return h(
    "div.part",
    muted("It was derived from:"),
    bullets(await Promise.all(memory.derived_from.slice(0, MOST_SOURCES).map(source))),
    more > 0 && muted(`And ${more} more.`),
  );
}
