"""The web page in a real browser, with a recording as its microphone."""

import shutil
from contextlib import contextmanager

import pytest
from conftest import serving, spaced, stereo_call, write_wav
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

expect.set_options(timeout=30_000)


@contextmanager
def opened(url, microphone=None):
    options = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    options += [f"--use-file-for-fake-audio-capture={microphone}%noloop"] * bool(microphone)
    with sync_playwright() as playwright:
        page, requested, errors = (
            playwright.chromium.launch(executable_path=CHROMIUM, args=options).new_page(),
            [],
            [],
        )
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        yield page
        assert all(address.removeprefix("blob:").startswith(url) for address in requested) and not errors


def test_speaking_and_dropping_files_behind_a_key(command_model, tmp_path):
    spoken = write_wav(tmp_path / "spoken.wav", spaced(2, "turn on the garden light", 3))
    named = write_wav(tmp_path / "<b>loud<b>.wav", spaced("set the volume to three"))
    with serving(command_model, key="s3cret") as [url], opened(url, spoken) as page:
        page.fill("#secret", "s3cret")
        page.press("#secret", "Enter")
        expect(page.locator("#about")).to_contain_text(command_model.examples[0])
        page.click("#microphone")
        expect(page.locator(".command h2")).to_have_text("Switch")
        expect(page.locator(".slots")).to_contain_text("garden")
        expect(page.locator(".heard")).to_contain_text("garden light")
        page.click("#microphone")
        expect(page.locator("#status")).to_have_text("Press and speak")
        page.click(".sound")
        page.set_input_files("#file", named)
        expect(page.locator(".heading").first).to_contain_text("<b>loud<b>.wavVolume")
        junk = "() => { const drop = new DataTransfer(); drop.items.add(new File(['?'], 'a')); return drop }"
        page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(junk)})
        expect(page.locator("#error")).to_contain_text("cannot be decoded")


def test_a_call_is_a_timeline_that_plays(call_model, tmp_path):
    audio, _ = stereo_call([(0, "how can I help you"), (1, "I would like a table for two please")])
    with serving(call_model) as [url], opened(url) as page:
        page.select_option("#speakers", "agent, caller")
        page.set_input_files("#file", write_wav(tmp_path / "call.wav", audio))
        expect(page.locator(".lane small")).to_have_text(["agent", "caller"])
        page.locator(".lane button").last.click()
        expect(page.locator(".turns .playing")).to_contain_text("caller")
        expect(page.locator(".playing")).to_have_count(0)
        expect(page.locator("#error")).to_be_hidden()


def test_a_text_model_takes_typed_turns(text_model):
    with serving(text_model) as [url], opened(url) as page:
        page.fill("#text", "Thank you <i>")
        page.press("#text", "Enter")
        expect(page.locator(".turns")).to_contain_text("Thank you <i>")
        expect(page.locator(".turns .act").first).to_contain_text(
            text_model.open().add(text="Thank you <i>").acts[0]
        )
