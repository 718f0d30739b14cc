// Going from page to page. What a page is handed, such as a person's id, stays out of the URL and so out of the history.

let handed = {};

export function go(path, given = {}) {
  handed = given;
  if (location.hash === `#/${path}`) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = `#/${path}`;
}

export function takeHanded() {
  const given = handed;
  handed = {};
  return given;
}
