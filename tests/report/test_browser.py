import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


def test_632s_report_in_a_browser(issue_632, tmp_path):
    # Alone in a folder, so that it cannot lean on the files beside it.
    address = Path(shutil.copy(issue_632.written["html"], tmp_path)).as_uri()
    requests, errors = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(address)

        assert page.inner_text("#verdict") == "HELD"
        assert "confidence MODERATE" in page.inner_text(".opening")
        loaded = "figures => figures.map(f => [f.id, f.querySelector('img').naturalWidth])"
        for section, names in (
            (".registered", ["reads", "sanity"]),
            (".exploratory", ["strips", "profile"]),
        ):
            found = page.eval_on_selector_all(f"{section} figure", loaded)
            assert found == [[name, 1400] for name in names]
        for media, width in (("screen", 1280), ("screen", 720), ("screen", 360), ("print", 673)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert errors == []
