"""The scores that pages quote are those of the reference records."""

import functools
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from support.common import ROOT

PAGES = ["README.md", "docs/reference.md"]
REFERENCE = ROOT / "results/reference"
FIGURE = r"\b[01]\.\d{3}\b|\b\d+%(?! interval)"


@functools.cache
def figures(task):
    return pd.concat(pd.read_csv(REFERENCE / task / name) for name in ("table.csv", "details.csv"))


def row(task, system, evaluation, metric="macro_f1"):
    table = figures(task)
    (found,) = table[
        (table.system == system) & (table.evaluation == evaluation) & (table.metric == metric)
    ].itertuples()
    return found


def score(*place):
    return f"{row(*place).value:.3f}"


def with_interval(*place):
    found = row(*place)
    return f"{found.value:.3f} [{found.low:.3f}, {found.high:.3f}]"


def mean(system):
    return f"{pd.read_csv(REFERENCE / 'leaderboard.csv').set_index('system')['mean'][system]:.3f}"


def right_on_hatecheck(part):
    return row("detoxy", "flagship", f"to-hatecheck/{part}", "accuracy").value


def readme_phrases():
    def caught(part):
        return f"{right_on_hatecheck(part):.0%}"

    def flagged(part):
        return f"{1 - right_on_hatecheck(part):.0%}"

    trigger = row("detoxy", "flagship", "trigger", "false_positive_rate").value
    return [
        f"`flagship` has {mean('flagship')}, and `ngram` {mean('ngram')}",
        f"catches {caught('theme=threats')} of threats",
        f"flags {flagged('theme=identity mentions')} of harmless mentions",
        f"{caught('function=derog_impl_h')} of implied hate",
        f"{caught('function=negate_pos_h')} of hate by negation",
        f"{flagged('function=counter_quote_nh')} of counter-speech that quotes hate",
        f"{flagged('function=profanity_nh')} of harmless profanity",
        f"{trigger:.0%} of the harmless `trigger` clips",
        f"scores {score('detoxy', 'lookup', 'test')} on its test split",
    ]


def reference_phrases():
    paper = "telugu", "cross-modal-telugubert (published)"
    flagship = "telugu", "flagship", "cv-grouped"
    conditions = ["noise", "babble", "phone", "codec", "silence"]
    worst = max(conditions, key=lambda name: row(*flagship, f"drop_{name}").value)
    return [
        f"the published {score('detoxy', 'attentive-fusion (published)', 'test')} of Attentive Fusion",
        f"has {score(*paper, 'test-published')} on the published key",
        f"its predictions {score(*paper, 'test-corrected')} on the corrected one",
        f"gains {with_interval(*flagship, 'macro_f1_gain_over:flagship-text')} over `flagship-text`",
        f"the largest drop is {with_interval(*flagship, f'drop_{worst}')}, under `{worst}`",
        f"loses {with_interval('telugu', 'whisper-small', 'cv-grouped', 'drop_silence')} to a second of silence",
    ]


@pytest.mark.parametrize(("page", "phrases"), list(zip(PAGES, [readme_phrases, reference_phrases], strict=True)))
def test_each_score_in_the_prose_is_that_of_its_row(page, phrases):
    without_blocks = re.sub(r"(?ms)^```.*?^```|^\|[^\n]*", "", (ROOT / page).read_text())
    prose = " ".join(without_blocks.replace("−", "-").split())
    assert [phrase for phrase in phrases() if phrase not in prose] == []
    unchecked = functools.reduce(lambda text, phrase: text.replace(phrase, ""), phrases(), prose)
    assert re.findall(FIGURE, unchecked) == []


@pytest.mark.slow
def test_the_tables_are_those_of_the_records(cli):
    """Each follows a comment with the options of `speechtox report` that give it."""
    shutil.copytree(REFERENCE, "results")
    text = "".join((ROOT / page).read_text() for page in PAGES)
    tables = re.findall(r"<!-- report (.*?) -->\n\n?((?:\|.*\n)+)", text)
    assert len(tables) >= len(PAGES)
    for options, quoted in tables:
        assert cli("report", *options.split(), "--to", "table.md")[0] == 0
        assert quoted in Path("table.md").read_text(), options
