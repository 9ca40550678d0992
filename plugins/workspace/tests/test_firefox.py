"""The owner's main path in the system's Firefox, which Playwright cannot drive."""

import shutil
import subprocess

import pytest

from loopx_core.testing import wait_until
from plugins.workspace.tests.test_journey import login_link

marionette = pytest.importorskip("marionette_driver.marionette", reason="needs marionette-driver")

# Looks and finds in one step, so that no live update comes between the two.
FIND = """
const [selector, text] = arguments;
return [...document.querySelectorAll(selector)].find((found) =>
  found.checkVisibility() && found.textContent.includes(text) && !found.matches("[data-held]")
  && document.readyState === "complete");
"""


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector, text=""):
        def look():
            try:
                return self.driver.execute_script(FIND, [selector, text])
            except marionette.errors.JavascriptException:  # The page was just being left.
                return None

        return wait_until(look)

    def follow(self, text):
        self.driver.navigate(self.find("a", text).get_property("href"))

    def fill(self, name, text):
        self.find(f"[name={name}]").send_keys(text)

    def click(self, text):
        self.find("button", text).click()


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or pytest.skip("needs firefox-esr")
    (profile := tmp_path / "firefox").mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
    argv = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    environment = {"HOME": str(profile), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, env=environment, **quiet) as process:
        try:
            said = profile / "MarionetteActivePort"
            port = int(wait_until(lambda: said.exists() and said.read_text(), timeout=180))
            driver = marionette.Marionette("127.0.0.1", port)
            driver.start_session()
            yield Firefox(driver)
            driver.delete_session()
        finally:
            process.terminate()


def test_a_goal_is_made_approved_proven_and_merged(project, firefox):
    project.commit({"tests/greeting.sh": "grep -q hello greeting.txt\n"})
    agent = project.agent("""
        if "Yes, in English" in brief:
            write("greeting.txt", "hello\\n")
        else:
            result(outcome="blocked", question="May I add greeting.txt?")
    """)
    firefox.driver.navigate(login_link(project.start("serve", "--run", "--port", "0")))
    assert ".localhost:" in firefox.driver.get_url()

    firefox.fill("objective", "Greet the user")
    firefox.fill("check", "sh tests/greeting.sh")
    firefox.fill("command", agent)
    firefox.click("Add the goal")

    firefox.follow("May I add greeting.txt?")
    firefox.fill("answer", "Yes, in English.")
    firefox.driver.refresh()
    firefox.click("Approve")
    firefox.follow("Back to the goal")
    firefox.find("#standing .proof", "Proven")

    firefox.follow("Timeline")
    firefox.follow("Diff")
    firefox.find(".diff .added", "+hello")
    firefox.follow("Home")
    firefox.click("Merge")
    firefox.find("h1", "Nothing needs you")
    assert (project.root / "greeting.txt").read_text() == "hello\n"
