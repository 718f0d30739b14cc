// The shell: who is signed in, the menu of what they may use, and the page that the URL names.

import { forgetReason, send, session } from "./lib/api.js";
import { closeAll } from "./lib/dialog.js";
import { fill, h, svg } from "./lib/dom.js";
import { keepFor } from "./lib/kept.js";
import { takeHanded } from "./lib/navigation.js";
import { button, empty, heading, problem } from "./lib/ui.js";
import { HOME, SECTIONS, isInMenu, mayOpen } from "./pages.js";
import { brand, signInPage } from "./signin.js";

const app = document.getElementById("app");
const main = h("main");
let visits = 0;

async function start() {
  const state = await send("GET", "/session");
  Object.assign(session, { csrf: state.csrf ?? "", keyId: state.key_id, sso: state.sso, me: null });
  if (!state.csrf) return showSignIn(state.message);
  session.me = await send("GET", "/api/v1/whoami");
  keepFor(session.me);
  fill(
    app,
    h(
      "div.shell",
      button("Skip to the page", () => main.querySelector("h1")?.focus(), "skip"),
      sidebar(),
      main,
    ),
  );
  await showPage();
}

function showSignIn(message) {
  keepFor(null);
  document.title = "Sign in · memwarden";
  fill(app, signInPage(message, start)).querySelector("input").focus();
}

async function signOut() {
  await send("DELETE", "/session").catch((error) => {
    if (error.status !== 401) throw error;
  });
  location.replace("/console"); // a fresh page holds nothing of what was shown
}

function sidebar() {
  const icon = (path) =>
    svg("svg", { viewBox: "0 0 18 18", "aria-hidden": "true" }, svg("path", { d: path }));
  const again = ({ currentTarget }) => currentTarget.hash === location.hash && showPage();
  const link = (page) =>
    h("a", { href: `#/${page.path}`, onclick: again }, icon(page.icon), page.title);
  const groups = Object.entries(SECTIONS).filter(([, pages]) => pages.some(isInMenu));
  const { name, roles, tenant } = session.me;
  return h(
    "aside.sidebar",
    brand(),
    tenant && h("p.tenant", "Working for ", h("strong", tenant)),
    h(
      "nav",
      { "aria-label": "Pages" },
      groups.map(([title, pages]) => [title && h("h2", title), pages.filter(isInMenu).map(link)]),
    ),
    h(
      "footer",
      h("div", h("strong", { title: name }, name), h("span", roles.join(", ") || "No role")),
      button("Sign out", signOut, "small"),
    ),
  );
}

function markCurrent() {
  for (const link of app.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === location.hash ? "page" : null;
}

async function showPage() {
  if (!session.me) return;
  const visit = ++visits;
  const pages = Object.values(SECTIONS).flat().filter(mayOpen);
  const path = location.hash.slice(2);
  const page = path ? pages.find((one) => one.path === path) : HOME;
  closeAll();
  forgetReason();
  if (!path) history.replaceState(null, "", `#/${page.path}`);
  markCurrent();
  document.title = `${page?.title ?? "Not available"} · memwarden`;
  const given = takeHanded();
  const content = page
    ? await page
        .load()
        .then((module) => module.default(given))
        .catch((error) => problem(error, () => location.reload()))
    : unavailable();
  if (visit !== visits) return;
  fill(main, content).querySelector("h1")?.focus();
  scrollTo(0, 0);
}

function unavailable() {
  return [
    heading("Not available", "This page does not exist, or your roles do not cover it."),
    h("div.card", empty("Nothing to show", "An admin can give you another role.")),
  ];
}

async function refreshRights() {
  session.me = await send("GET", "/api/v1/whoami");
  app.querySelector(".sidebar")?.replaceWith(sidebar());
  markCurrent();
}

session.ended = () => location.reload(); // which drops all that was shown, and says why the sign-in ended
addEventListener("hashchange", showPage);
addEventListener("rightschange", refreshRights);
start().catch((error) =>
  fill(
    app,
    h(
      "main.signin",
      problem(error, () => location.reload()),
    ),
  ),
);
