// Every page: its path, its title, the operations of which it needs one, its icon and its module.

import { may, session } from "./lib/api.js";

const SEARCH = ["search", "search_all"];
const page = (path, title, needs, icon) => ({
  path,
  title,
  needs,
  icon,
  load: () => import(`./${path}.js`),
});
const forOperator = (one) => ({ ...one, operatorOnly: true });

export const HOME = page("start/today", "Today", [], "M2 9l7-6 7 6M4 8v7h10V8M8 15v-4h2v4");
const TENANTS = forOperator(
  page("admin/tenants", "Tenants", ["manage"], "M2 15h14M3 15V4h7v11M10 8h5v7M5.5 7h2M5.5 10h2"),
);

/** What concerns the whole installation is closed to a tenant, whatever its roles. */
export function mayOpen({ needs, operatorOnly }) {
  if (operatorOnly && session.me.tenant) return false;
  return needs.length === 0 || may(...needs);
}

/** Someone with one tenant never meets the word. */
export const isInMenu = (one) =>
  mayOpen(one) && (one !== TENANTS || Boolean(session.me.has_tenants));

export const SECTIONS = {
  "": [HOME, TENANTS],
  "Privacy desk": [
    page("desk/requests", "Requests", ["erase"], "M3 9l2-6h8l2 6v6H3zM3 9h4l1 2h2l1-2h4"),
    page(
      "desk/person",
      "Find a person",
      ["erase", "export", "hold"],
      "M9 9a3 3 0 100-6 3 3 0 000 6zM3 16c0-3 3-4.5 6-4.5s6 1.5 6 4.5",
    ),
    page("desk/erasures", "Erasures", ["erase"], "M3 5h12M7 5V3h4v2M5 5l1 10h6l1-10"),
    page("desk/holds", "Holds and restrictions", ["hold"], "M4 8h10v7H4zM6 8V6a3 3 0 016 0v2"),
    page("desk/reviews", "Review queue", ["review"], "M3 3h12v12H3zM6 9l2 2 4-4"),
    page(
      "desk/quarantines",
      "Quarantines",
      ["hold", "manage"],
      "M9 16A7 7 0 109 2a7 7 0 000 14zM4 4l10 10",
    ),
  ],
  Audit: [
    page("audit/log", "Activity", ["audit"], "M4 15V9M9 15V3M14 15V7"),
    page(
      "audit/verification",
      "Verification",
      ["audit"],
      "M9 2l6 2v5c0 3-2 6-6 7-4-1-6-4-6-7V4zM6.5 9l2 2 3-4",
    ),
    page("audit/record", "Record of processing", ["audit"], "M4 2h7l3 3v11H4zM6.5 8h5M6.5 11h5"),
  ],
  Policy: [
    forOperator(page("policy/editor", "Editor", ["manage"], "M3 15l1-4 8-8 3 3-8 8zM10 5l3 3")),
    forOperator(
      page("policy/matrix", "Who may do what", ["manage"], "M3 3h12v12H3zM3 7h12M3 11h12M8 3v12"),
    ),
    forOperator(
      page(
        "policy/whatif",
        "What if",
        ["manage"],
        "M9 16A7 7 0 109 2a7 7 0 000 14zM7 7a2 2 0 112 2v1M9 12.5v.1",
      ),
    ),
    forOperator(
      page("policy/history", "History", ["manage"], "M9 16A7 7 0 109 2a7 7 0 000 14zM9 5v4l3 2"),
    ),
    page(
      "policy/credentials",
      "Credentials",
      ["manage"],
      "M6 15a3 3 0 100-6 3 3 0 000 6zM8 10l7-7M12 6l2 2",
    ),
  ],
  Memory: [
    page("memory/browse", "Memories", SEARCH, "M8 13A5 5 0 108 3a5 5 0 000 10zM12 12l3 3"),
    page(
      "memory/graph",
      "Fact graph",
      ["search"],
      "M2 7h4v4H2zM12 2h4v4h-4zM12 12h4v4h-4zM6 8l6-4M6 10l6 4",
    ),
    page("memory/map", "Map", SEARCH, "M3 3v12h12M7 11h.1M8 7h.1M11 10h.1M13 5h.1M14 9h.1"),
    page(
      "memory/playground",
      "Redaction playground",
      ["write", "search", "manage", "erase"],
      "M3 4h12M3 14h8M3 9h2M8 7.5h7v3H8z",
    ),
  ],
};
