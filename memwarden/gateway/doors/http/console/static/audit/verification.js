// Whether the audit log is intact.

import { call, session } from "../lib/api.js";
import { h, save } from "../lib/dom.js";
import { form, submit, textField } from "../lib/forms.js";
import {
  bullets,
  button,
  card,
  facts,
  heading,
  notice,
  prose,
  region,
  toolbar,
} from "../lib/ui.js";
import { count, exactly, number } from "../lib/words.js";

async function verify(checkpoint) {
  const report = await call("POST /v1/audit/verify", { checkpoint });
  if (!report.ok) {
    const advice = "Change nothing on the server, and tell your security team.";
    return notice(
      "bad",
      h(
        "strong",
        checkpoint ? "The log and this checkpoint do not verify" : "The log does not verify",
      ),
      h("p", prose(report.problem)),
      !checkpoint && h("p", advice),
    );
  }
  const all = `${count(report.entries, "entry", "entries")} were recomputed, and the gateway's signature covers ${number(report.signed)} of them.`;
  return [
    notice(
      "good",
      h("strong", checkpoint ? "The log agrees with your checkpoint" : "The log verifies"),
      h("p", all),
    ),
    !checkpoint &&
      facts({
        Checked: exactly(Date.now()),
        "Signed checkpoints": report.checkpoints,
        Fingerprint: h("code", report.root),
      }),
    report.notes.length > 0 && h("div.muted", bullets(report.notes.map(prose))),
  ];
}

export default function verificationPage() {
  const isShared = Boolean(session.me.tenant); // the log is one for all tenants, so only its operator can recompute it
  const compared = region(async (checkpoint) => checkpoint && verify(checkpoint), []);
  const download = (label, route, field, name) =>
    button(label, async () => save(name, new Blob([(await call(route))[field]])));
  const compare = form(
    ({ checkpoint }) => compared.reload(`${checkpoint ?? ""}\n`),
    textField("A checkpoint that you kept", "checkpoint", {
      rows: 4,
      required: true,
      placeholder: "Paste the whole file",
    }),
    toolbar(submit("Compare", "")),
  );
  compare.addEventListener("input", () => compared.reload()); // a verdict is on the text that it was given
  const state = isShared
    ? h(
        "p.muted",
        "Only those who run this gateway can recompute its log. Give them a checkpoint that you kept.",
      )
    : region(verify);
  return [
    heading(
      "Verification",
      "Check that no audit entry was changed or removed.",
      !isShared && button("Verify again", () => state.reload(), "primary"),
    ),
    card("State of the log", null, state),
    h(
      "div.columns",
      card(
        "Keep a checkpoint",
        null,
        h(
          "p.muted",
          "A checkpoint is a signed fingerprint of the log so far. Keep one outside this system: only that exposes a log whose newest entries were cut off.",
        ),
        toolbar(
          download(
            "Download a checkpoint",
            "GET /v1/audit/checkpoint",
            "checkpoint",
            "checkpoint.txt",
          ),
          download("Download the public key", "GET /v1/audit/key", "key", "verifier-key.txt"),
        ),
      ),
      !isShared && card("Compare with a checkpoint", null, compare, compared),
    ),
  ];
}
