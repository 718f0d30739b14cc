// The sign-in page.

import { send, session } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { form, submit, textField } from "./lib/forms.js";
import { notice, prose } from "./lib/ui.js";

export const brand = () =>
  h("div.brand", h("img", { src: "/console/static/icon.svg", alt: "" }), "memwarden");

export function signInPage(message, signedIn) {
  async function signIn({ key }) {
    await send("POST", "/session", { key });
    await signedIn();
  }
  const hint = "An admin issues keys. Yours decides which pages you see.";
  return h(
    "main.signin",
    brand(),
    h(
      "section.card",
      h("h1", "Sign in"),
      h("p.muted", "See and govern what your AI agents remember."),
      message && notice("warn", prose(message)),
      session.sso && [
        h("a.button.primary", { href: "/console/oidc/start" }, "Continue with single sign-on"),
        h("p.or", "or"),
      ],
      form(
        signIn,
        textField("API key", "key", { type: "password", required: true, hint }),
        submit("Sign in", session.sso ? "" : "primary"),
      ),
    ),
  );
}
