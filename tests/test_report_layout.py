"""Reports in a real browser: on a telephone, on a desktop and on paper."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from reporting import RELEASED, call_scores, checked_call, command, command_scores, predicted, scored, turn

import earwise
from earwise.apps.batch.jobs import Prediction
from earwise.core.labels import Meaning

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

LONG, ARABIC = "recording" * 30, "أريد بطاقة Visa جديدة!"
# Each piece of text that is off the page, inside a box that hides it, too small, or in the wrong direction.
FAULTS = """() => {
  const faults = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, parent = node.parentElement, range = new Range();
    range.selectNode(node);
    const box = range.getBoundingClientRect(), style = getComputedStyle(parent);
    if (!node.data.trim() || !box.width || parent.closest("thead")) continue;
    if (box.left < 0 || box.right > innerWidth) faults.push(["off the page", node.data]);
    if (box.height < 11) faults.push(["too small", node.data]);
    if (/^[\u0600-\u06ff]/.test(node.data) && style.direction != "rtl") faults.push(["backwards", node.data]);
    for (let outer = parent; outer != document.body; outer = outer.parentElement)
      if (getComputedStyle(outer).overflow != "visible") faults.push(["hidden", node.data]);
  }
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM).new_page()


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    path = tmp_path_factory.mktemp("reports") / "r.html"
    commands, calls = earwise.load(RELEASED / "commands", threshold=0.99), earwise.load(RELEASED / "speech")
    label, answer = (Meaning("Switch", {"room": room}) for room in (ARABIC, LONG))
    turns = [turn(calls, n, {act: 0.9, "thanks": 0.8}, ARABIC) for n, act in enumerate(calls.acts)]
    made = [checked_call(name, turns, ARABIC, ["greeted"]) for name in (LONG, ARABIC)]
    return {
        "calls": predicted(made, calls, path, sources=[LONG]),
        "call scores": scored(call_scores(calls, [((LONG, ARABIC), {"offer": 0.9})], ARABIC), calls, path),
        "commands": predicted([Prediction(LONG, command(commands, label, 0.995, ARABIC))], commands, path),
        "command scores": scored(command_scores(commands, [(label, answer, 0.995)], LONG), commands, path),
    }


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("screen", 1200), ("print", 700)])
def test_all_text_can_be_read(browser, pages, media, width):
    browser.emulate_media(media=media)
    browser.set_viewport_size({"width": width, "height": 800})
    for name, page in pages.items():
        browser.set_content(page)
        assert browser.evaluate(FAULTS) == [], name


def test_a_turn_shows_each_of_its_acts_in_a_colour_of_its_own(browser, pages):
    browser.set_content(pages["calls"])
    colours = "items => items.map(item => getComputedStyle(item).backgroundColor)"
    keys = browser.locator("section > .acts .key").evaluate_all(colours)
    bands = browser.locator(".lane span").first.locator("i")
    assert len(set(keys)) == len(keys) == 14 and len(set(bands.evaluate_all(colours))) == 2
    assert bands.last.is_visible() and "thanks" in browser.locator(".turn").first.inner_text()
