"""Headless Chromium at 1300x750. A console message, error, dialog or request fails the test."""
import contextlib
import json
import subprocess

from conftest import ROOT, environment, need


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def call(self, name, *values):
        """Calls a method of Playwright's page, such as "click" or "mouse.move"."""
        print(json.dumps([name, *values]), file=self.driver.stdin, flush=True)
        answer = json.loads(self.driver.stdout.readline())
        assert answer["problems"] == [], answer["problems"]
        return answer.get("result")

    def open(self, path, theme="light"):
        self.call("open", path.as_uri(), theme)

    def each(self, selector, expression):
        """A JavaScript expression's value for each `node` that matches."""
        return self.call("evaluate", f"[...document.querySelectorAll({json.dumps(selector)})]"
                                     f".map((node) => {expression})")

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def text(self, selector):
        [only] = self.texts(selector)
        return only

    def boxes(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def table(self, selector):
        """The rows of the first table inside an element, each as a dictionary by heading."""
        headings, *rows = self.each(f"{selector} table", "[...node.rows].map((row) => "
                                    "[...row.cells].map((cell) => cell.textContent))")[0]
        return [dict(zip(headings, row)) for row in rows]

    def card(self, title):
        """The rows of the list that has this title."""
        return self.table(f".card[aria-label='{title}']")

    def press(self, *keys):
        for key in keys:
            self.call("keyboard.press", key)

    def open_tab(self, title):
        self.call("click", f'[role=tab]:text-is("{title}")')


@contextlib.contextmanager
def start_browser():
    need(str(ROOT / "node_modules" / "playwright-core"))
    command = [need("node"), ROOT / "tests" / "html" / "chromium.mjs", need("chromium")]
    with subprocess.Popen(command, env=environment(), text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as driver:
        yield Browser(driver)
