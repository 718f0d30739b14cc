"""A person at the console, who finds things by their visible names."""

from pathlib import Path

from playwright.sync_api import expect

WHO = "Name, e-mail, number or id"
_WATCH = """addEventListener(
    "securitypolicyviolation", (event) => reportViolation(event.effectiveDirective)
)"""


class Visitor:
    def __init__(self, browser, url, also=()):
        self.url, self.faults = url, []
        self.page = page = browser.new_context(viewport={"width": 1366, "height": 768}).new_page()
        own = (f"{url}/console", f"blob:{url}/", *(f"{origin}/" for origin in also))
        page.expose_function(
            "reportViolation", lambda directive: self.faults.append(f"CSP: {directive}")
        )
        page.add_init_script(_WATCH)
        page.on("pageerror", lambda error: self.faults.append(f"script: {error}"))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(own) or self.faults.append(f"asked {request.url}")
            ),
        )
        page.on(
            "response",
            lambda reply: reply.status != 500 or self.faults.append(f"500 from {reply.url}"),
        )
        page.goto(f"{url}/console")

    @property
    def front(self):
        """The dialog on top, or else the page."""
        return self.page.locator("main, dialog[open]").last

    def sign_in(self, key):
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")
        expect(self.page.locator(".shell h1")).to_be_visible()

    def menu(self):
        return self.page.get_by_role("navigation").get_by_role("link").all_inner_texts()

    def go(self, title):
        self.page.get_by_role("link", name=title, exact=True).click()
        expect(self.page).to_have_title(f"{title} · memwarden")
        expect(self.page.locator("h1")).to_be_focused()

    def field(self, label):
        return self.front.get_by_label(label, exact=True)

    def fill(self, values):
        for label, value in values.items():
            field = self.field(label)
            if field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(label=value)
            else:
                field.fill(value)

    def button(self, name, within=None):
        return (within or self.front).get_by_role("button", name=name, exact=True).first

    def press(self, name, within=None):
        self.button(name, within).click()

    def answer(self, title, values, confirm):
        """Fill in the dialog with this title, confirm it, and wait until it has closed."""
        dialog = self.page.get_by_role("dialog", name=title)
        expect(dialog).to_be_visible()
        self.fill(values)
        self.press(confirm, dialog)
        expect(dialog).to_have_count(0)

    def find(self, text, choose=None):
        """Look someone up on the page for that, and choose the row that has the text `choose`."""
        self.go("Find a person")
        self.fill({WHO: text})
        self.press("Find")
        if choose:
            self.press("Choose", self.row(choose))

    def lose_answer(self, method, path):
        """The next such call is carried out, and its answer never arrives."""
        lost = []

        def lose(route):
            if lost or route.request.method != method:
                route.fallback()
                return
            lost.append(route.fetch())
            route.abort()

        self.page.route(f"**/console/api{path}", lose)

    def row(self, text):
        return self.front.locator("tbody tr", has_text=text).first

    def figure(self, label):
        return self.front.locator(".figure", has_text=label).locator("strong")

    def sees(self, *texts):
        for text in texts:
            expect(self.front).to_contain_text(text)

    def settle(self):
        expect(self.page.locator(".region[aria-busy], form[aria-busy]")).to_have_count(0)

    def close_dialog(self):
        dialogs = self.page.locator("dialog")
        count = dialogs.count()
        self.page.keyboard.press("Escape")
        expect(dialogs).to_have_count(count - 1)

    def download(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        return Path(download.value.path()).read_text()
