// What a reload must not lose: filters, and a draft of the policy. Never a memory's text, and never a key.
// It lies in this tab's storage, and goes when the tab closes or the sign-in ends. The URL holds none of it.

const OWNER = "owner";

/** A browser may refuse storage, or have no room left. The page then works without it. */
function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

let owner = null;

/** Say who is signed in, or null. What was kept for anyone else is dropped. */
export function keepFor(me) {
  owner = me && JSON.stringify([me.tenant, me.name]);
  stored((storage) => storage.getItem(OWNER) === owner || storage.clear());
  if (!me) stored((storage) => storage.clear());
}

export const kept = (name) => stored((storage) => JSON.parse(storage.getItem(name)));

export function keep(name, value) {
  if (!owner) return;
  stored((storage) => {
    storage.removeItem(name); // an older value must not outlive one that finds no room
    storage.setItem(OWNER, owner);
    storage.setItem(name, JSON.stringify(value));
  });
}

/** Drop all searches and filters. The draft of the policy stays. */
export function forgetSearches() {
  stored((storage) => {
    for (const name of Object.keys(storage))
      if (![OWNER, "draft"].includes(name)) storage.removeItem(name);
  });
}

/** Like `kept` and `keep`, for this step of the tab's history. So Back finds a page as it was left. */
export const keptHere = () => (history.state?.step ? kept(history.state.step) : null);

export function keepHere(value) {
  if (!history.state?.step) history.replaceState({ step: `step ${Date.now()}` }, "");
  keep(history.state.step, value);
}
