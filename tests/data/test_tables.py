"""Users' tables and recordings, as they come."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechtox.data.loading import load_task
from speechtox.data.readers.table import COLUMNS as TABLE_COLUMNS
from speechtox.data.tables import formats
from speechtox.data.tables.reading import parse_table
from speechtox.data.tables.writing import spreadsheet_safe_csv
from speechtox.errors import InputError
from support.common import saved
from support.media import tone, write_audio


def plain(rows, **options):
    return rows.to_csv(index=False, **options)


SAVED_AS = {
    "semicolons.csv": lambda rows: plain(rows, sep=";"),
    "tabs.tsv": lambda rows: plain(rows, sep="\t"),
    "excel-utf8.csv": lambda rows: "\ufeffsep=,\r\n" + plain(rows, lineterminator="\r\n"),
    "title.csv": lambda rows: 'Our "clips", by label\n\n' + plain(rows).replace("\n", "\n,,,,\n", 3) + "\n \n",
    "headings.csv": lambda rows: plain(
        rows.set_axis([" ID", "Audio Path", "TEXT ", "Class", "Split"], axis=1).iloc[:, ::-1]
    ),
    "labels.csv": lambda rows: plain(
        rows.assign(label=rows.label.mask(rows.index % 5 == 1, " " + rows.label.str.upper()))
    ),
    "windows.csv": lambda rows: plain(rows.assign(audio=rows.audio.str.replace("/", "\\"))),
    "splits.csv": lambda rows: plain(rows.replace({"split": {"dev": "Validation", "train": "TRAIN"}})),
    "lines.jsonl": lambda rows: rows.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("name", [*SAVED_AS, "book.xlsx"])
def test_a_table_saved_another_way_is_the_same_task(name, rows):
    rows.loc[:2, "transcript"] = ["NA", "null", '"Well," she said; a, b']
    if name in SAVED_AS:
        Path(name).write_bytes(SAVED_AS[name](rows).encode())
    else:
        with pd.ExcelWriter(name) as book:
            pd.DataFrame(["notes"]).to_excel(book, sheet_name="About")
            rows.to_excel(book, sheet_name="Clips", startrow=2, startcol=1, index=False)
    task = load_task(name)
    assert task.fingerprint == load_task(saved(rows)).fingerprint
    assert (task.clips.id[7], task.clips.text[:3].tolist()) == ("007", rows.transcript[:3].tolist())


cells = st.text("ab ,;|\t\"\n'తె", min_size=1, max_size=8).map(str.strip).filter(bool)
cells = cells.filter(lambda cell: not {"\t", "\n"} <= set(cell))  # in a TSV, that reads as two rows with plain quotes


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_quoted_cell_survives(pairs, separator):
    text = plain(pd.DataFrame(pairs, columns=["text", "label"]), sep=separator)
    read = parse_table(text.encode(), "t.csv", TABLE_COLUMNS, [["transcript"], ["label"]]).rows
    assert list(zip(read.transcript, read.label, strict=True)) == pairs


def test_quotes_in_an_unquoted_tsv_are_text():
    read = parse_table(
        b'text\tlabel\n"Go away\ta\nhe said"\tb\n', "t.tsv", TABLE_COLUMNS, [["transcript"], ["label"]]
    ).rows
    assert read.transcript.tolist() == ['"Go away', 'he said"']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2\n", "no header row"),
        (b"text,label\n", "no rows"),
        (b"text,label\nhello, you,x\n", "row 2: more cells"),
        (b'text,label\n"open,x\nnext,y\n', "row 2: a quote is opened"),
        (b"text,label\nok,x\ncaf\xe9,y\n", "row 3: this is not UTF-8"),
        (b"text,sentence,label\na,b,c\n", "could each be the transcript"),
    ],
)
def test_an_unclear_table_names_the_cause(content, message):
    Path("t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_task("t.csv")


def test_tables_past_the_limits_are_refused(rows, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="limit of 10 rows"):
        load_task(saved(rows))
    with Path("huge.csv").open("wb") as file:
        file.truncate(formats.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 500 MB"):
        load_task("huge.csv")


def test_all_bad_rows_are_reported_together_before_training(rows, cli, monkeypatch):
    monkeypatch.setattr("speechtox.data.audio.decoding.MAX_CLIP_SECONDS", 180)
    Path("empty.wav").touch()
    Path("words.mp3").write_text("not audio at all")
    write_audio(Path("mute.mp4"), None, video=True)
    write_audio(Path("long.flac"), np.zeros(16_000 * 301))
    for name in ("cut.wav", "cut.flac", "cut.mp3"):
        whole = write_audio(Path(name), tone(300, 4)).read_bytes()
        Path(name).write_bytes(whole[: len(whole) // 2])
    faults = [
        ("audio", "empty.wav", "is empty"),
        ("audio", "words.mp3", "not audio"),
        ("audio", "mute.mp4", "no sound track"),
        ("audio", "gone.wav", "does not exist"),
        ("audio", "long.flac", "limit of 0.05 hours"),
        *(("audio", f"cut.{kind}", "recording again") for kind in ("wav", "flac", "mp3")),
        ("label", "rood", "not a training class"),  # row 8 is in dev
        ("start", "20", "past the end"),
        ("end", "9", "past the end"),
        ("end", "soon", "not a clear time"),
        ("start", "-1", "empty or negative"),
        ("transcript", "a" * 300_001, "limit of 300,000"),
        ("split", "holdout", "split 'holdout' is unknown"),
        ("label", "rare", "1 independent training clips"),
        ("id", "000", "used by an earlier row"),
    ]
    rows = rows.assign(start="", end="")
    for row, (column, value, _) in enumerate(faults):
        rows.loc[row, column] = value
    status, _, errors = cli("bench", saved(rows), "--systems", "ngarm")
    assert status == 1
    assert "Did you mean 'ngram'" in errors
    for row, (_, _, message) in enumerate(faults):
        assert any(f"clips.csv, row {row + 2}: " in line and message in line for line in errors.splitlines()), message
    assert not Path("results").exists()


def test_spreadsheets_run_nothing():
    table = pd.DataFrame({"=head": ["=1+1", "@cmd", "-x", " +y", "-1.5", "plain"], "value": -0.5})
    column = [line.split(",")[0] for line in spreadsheet_safe_csv(table).splitlines()]
    assert column == ["'=head", "'=1+1", "'@cmd", "'-x", "' +y", "-1.5", "plain"]
