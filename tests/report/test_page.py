import gzip
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import speechtox
from support.common import saved

MARKUP = "</script><img src=x onerror='window.hacked=1'> తెలుగు"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        yield browser.new_page()
        browser.close()


@pytest.fixture
def folder(rows):
    rows.loc[4, ["id", "transcript"]] = "<b>id</b>", MARKUP
    speechtox.bench(
        saved(rows.replace("rude", "<i>rude|$x_</i>")), systems="majority,ngram,channel-probe,cnn:max_epochs=2"
    )
    return Path("results/clips").absolute()


@pytest.mark.slow
def test_the_report_in_a_browser(page, folder):
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    table = page.locator("table.sortable").first
    for last_is_lowest in (True, False):
        table.get_by_role("button", name="test (n=8)").click()
        scores = [float(cell.split()[0]) for cell in table.locator("td:nth-child(4)").all_inner_texts()]
        assert scores == sorted(scores, reverse=last_is_lowest)
        assert scores[0] != scores[-1]
    page.select_option("#system", label="majority (control) · quick · none")
    row = page.locator("#errors tr", has_text="<b>id</b>")
    assert MARKUP in row.inner_text()
    played = "async audio => { audio.muted = true; await audio.play(); return audio.duration; }"
    assert row.locator("audio").evaluate(played) == pytest.approx(0.76, abs=0.05)
    assert page.locator("svg").count() == 3
    assert page.locator("img, b, i").count() == 0
    assert not errors
    assert not [url for url in requests if not url.startswith(("file:", "data:"))]


def test_what_is_meant_for_sharing_holds_no_transcript_audio_or_path(folder, clips_table):

    shared = [(folder / name).read_text() for name in ("report-public.html", "table.md", "table.tex", "details.csv")]
    shared += [gzip.decompress(path.read_bytes()).decode() for path in (folder / "records").iterdir()]
    for text in shared:
        assert not any(private in text for private in ("gentle", "onerror", "T2dnUw", str(clips_table.parent)))
    assert all(private in (folder / "report.html").read_text() for private in ("gentle", "T2dnUw"))  # "OggS"
    assert r"\<i\>rude\|" in shared[1]
