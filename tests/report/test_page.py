import gzip
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import speechtox
from support.common import ROOT, saved, written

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
    saved(rows[1:].replace("rude", "<i>rude|$x_</i>").assign(tone=rows.index[1:] % 2))
    quiet = "quiet: {where: {split: test, label: calm}, metric: false_positive_rate}"
    card = "table: clips.csv\nharmless: calm\nbreakdowns: [tone]\n"
    card += f"evaluations: {{test: {{where: {{split: test}}}}, {quiet}}}"
    speechtox.bench(written("clips.yaml", card), systems="majority,ngram,channel-probe,cnn:max_epochs=2")
    return Path("results/clips").absolute()


def listed_ids(page):
    return set(page.locator("#listed li > small").all_inner_texts())


def choose(page, **choices):
    for name, label in choices.items():
        page.select_option(f"[name={name}]", label=label)


@pytest.mark.slow
def test_the_report_in_a_browser(page, folder):
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    assert page.locator("dt").first.inner_text() == "Which is best?"
    table = page.locator("table.sortable").first
    for heading, column, best_is_highest in (("test", 3, True), ("quiet", 4, False)):
        for is_first_click in (True, False):
            table.get_by_role("button", name=heading).click()
            scores = [float(cell[:5]) for cell in table.locator(f"td:nth-child({column})").all_inner_texts()]
            assert scores == sorted(scores, reverse=is_first_click == best_is_highest)
            assert scores[0] != scores[-1]
    choose(page, system="majority (control)", show="all clips")
    row = page.locator("#listed li", has_text="<b>id</b>")
    assert MARKUP in row.inner_text()
    assert page.locator("img, b, i").count() == 0
    assert not errors
    assert not [url for url in requests if not url.startswith(("file:", "data:"))]


@pytest.mark.slow
def test_cells_rivals_and_filters_list_the_right_clips(page, folder):
    page.goto((folder / "report.html").as_uri())
    said = speechtox.predictions("clips").query("evaluation == 'test'")
    ours, theirs = (said[said.system == name].set_index("id") for name in ("majority", "ngram"))
    choose(page, system="majority (control)")
    assert listed_ids(page) == set(ours.index[ours.label != ours.truth]) != set()
    page.get_by_role("button", name="4 of calm predicted as <i>").click()
    assert listed_ids(page) == set(ours.index[ours.truth == "calm"])
    choose(page, truth="any", said="any", rival="ngram", show="only the second is right")
    assert listed_ids(page) == set(ours.index[(ours.label != ours.truth) & (theirs.label == theirs.truth)])
    choose(page, show="all clips", slice="tone: 1")
    assert listed_ids(page) == {"009", "019", "029", "039"}
    page.fill("[name=words]", "ROTTEN")
    assert listed_ids(page) == {"039"}
    page.goto((folder / "report-public.html").as_uri())
    page.go_back()
    assert (page.input_value("[name=system]"), listed_ids(page)) == ("majority (control)", {"039"})


@pytest.mark.slow
@pytest.mark.parametrize("held_clips", [1000, 0], ids=["in the page", "from the files"])
def test_every_recording_plays_and_one_at_a_time(page, rows, monkeypatch, held_clips):
    monkeypatch.setattr("speechtox.report.browser.HELD_CLIPS", held_clips)
    speechtox.bench(saved(rows), systems="majority")
    page.goto(Path("results/clips/report.html").absolute().as_uri())
    choose(page, show="all clips")
    for item in page.locator("#listed li").all():
        item.get_by_role("button").click()
        page.wait_for_function("player.readyState > 1")
        seconds = 0.4 + 0.09 * (int(item.locator("small").inner_text()) % 7)
        assert page.evaluate("player.duration") == pytest.approx(seconds, abs=0.05)
        assert page.get_by_role("button", name="Stop").count() <= 1


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_the_reference_pages_fit_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    for file in (ROOT / "results/reference").glob("*/report-public.html"):
        page.goto(file.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        hidden = page.locator(".scroll").first.evaluate("box => box.scrollWidth - box.clientWidth")
        assert hidden == 0 or width == 390


def test_the_terminal_opens_with_the_answers_and_keeps_to_its_width(folder, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    lines = cli("report")[1].splitlines()
    assert (max(map(len, lines)) <= 60, len(lines) < 30, lines[2].startswith("Which is best?")) == (True, True, True)
    assert (folder / "table.md").read_text().splitlines()[2].startswith("- Which is best?")


def test_what_is_meant_for_sharing_holds_no_transcript_audio_or_path(folder, clips_table):

    shared = [(folder / name).read_text() for name in ("report-public.html", "table.md", "table.tex", "details.csv")]
    shared += [gzip.decompress(path.read_bytes()).decode() for path in (folder / "records").iterdir()]
    for text in shared:
        assert not any(private in text for private in ("gentle", "onerror", "T2dnUw", str(clips_table.parent)))
    assert all(private in (folder / "report.html").read_text() for private in ("gentle", "T2dnUw"))  # "OggS"
    assert r"\<i\>rude\|" in shared[1]
