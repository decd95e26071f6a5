"""The usual layouts of a dataset, and what a card can make of a table."""

import datetime
import json
import math
import re
import shutil
import unicodedata
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow
import pytest
from pyarrow import parquet

from speechtox.data.loading import load_task
from speechtox.data.readers.table import seconds
from speechtox.errors import InputError
from support.common import saved, written


def content(task):
    return sorted(zip(task.clips.text, task.clips.label, task.clips.split, task.clips.recording, strict=True))


def test_json_arrays_and_parquet(rows):
    rows.to_json("array.json", orient="records", indent=2)
    rows.to_parquet("plain.parquet")
    recordings = [{"bytes": Path(path).read_bytes(), "path": "elsewhere.wav"} for path in rows.audio]
    hub_table = pyarrow.Table.from_pandas(rows.assign(audio=recordings, label=(rows.label == "calm") * 1))
    names = {"info": {"features": {"label": {"names": ["rude", "calm"], "_type": "ClassLabel"}}}}
    parquet.write_table(hub_table.replace_schema_metadata({"huggingface": json.dumps(names)}), "hub.parquet")
    expected = load_task(saved(rows)).fingerprint
    assert [load_task(name).fingerprint for name in ("array.json", "plain.parquet", "hub.parquet")] == [expected] * 3


def test_audiofolder_and_a_folder_per_class(rows):
    for row in rows.itertuples():
        split = row.split.replace("dev", "validation")
        for copy in (f"described/{split}/{row.id}.wav", f"by-class/{split}/{row.label}/{row.id}.wav"):
            shutil.copy(row.audio, written(copy, ""))
    for split, part in rows.assign(file_name=rows.id + ".wav").groupby("split"):
        saved(
            part[["file_name", "transcript", "label"]], f"described/{split.replace('dev', 'validation')}/metadata.csv"
        )
    written("by-class/README.md", "words")
    shutil.copy(rows.audio[0], "described/train/extra.wav")
    described, by_class = load_task("described"), load_task("by-class")
    assert content(described) == content(load_task(saved(rows)))
    assert content(by_class) == content(load_task(saved(rows.drop(columns="transcript"))))
    assert "does not list: train/extra.wav" in " ".join(described.notes)
    assert "no sound: README.md" in " ".join(by_class.notes)


@pytest.mark.parametrize(
    "spans",
    [
        {"offset": 0.1, "duration": 0.2},
        {"start (sec)": 0.1, "end (sec)": 0.3},
        {"start_ms": 100, "End Time (ms)": 300},
        {"start": "0:00.1", "end": "0:00:00,3", "duration": 9},
    ],
)
def test_spans_under_their_usual_names(rows, spans):
    rows.rename(columns={"audio": "audio_filepath"}).assign(**spans).to_json("nemo.json", orient="records", lines=True)
    assert content(load_task("nemo.json")) == content(load_task(saved(rows.assign(start=0.1, end=0.3))))


def test_what_was_used_and_what_was_not_is_said(texts, cli):
    table = texts.rename(columns={"split": "subset"}).assign(speaker=texts.index % 20, mood="fine", duration=3)
    with pd.ExcelWriter("clips.xlsx") as book:
        pd.DataFrame(["notes"]).to_excel(book, sheet_name="About")
        table.replace("calm", "not rude").to_excel(book, sheet_name="Clips", index=False)
    assert load_task("clips.xlsx").clips.cluster.nunique() == 20
    for said in (cli("data", "clips.xlsx")[1], cli("bench", "clips.xlsx", "--systems", "majority")[2]):
        assert "subset (as split), speaker (as group). Not used: mood, duration. Sheet used: Clips." in said
        assert "no such header: About" in said
        assert "'not rude' is taken as the harmless class" in said


def test_times_that_could_mean_two_things_are_refused(rows):
    assert [seconds(cell) for cell in ("00:00:01:12", "1:75", "1,250", "1:-5")] == [-math.inf] * 4
    rows.assign(start=0, end=0.3).to_excel("clips.xlsx", index=False)
    book = openpyxl.load_workbook("clips.xlsx")
    for row, style in ((2, "h:mm"), (3, "h:mm:ss")):
        book.active.cell(row, 6, datetime.time(0, 0)).number_format = style
    book.save("clips.xlsx")
    with pytest.raises(InputError, match=r"^clips.xlsx, row 2: start or end is not a clear time"):
        load_task("clips.xlsx")


def test_a_name_in_the_other_unicode_form_is_found(rows):
    shutil.copy(rows.audio[0], unicodedata.normalize("NFD", "café.wav"))
    expected = load_task(saved(rows)).fingerprint
    rows.loc[0, "audio"] = unicodedata.normalize("NFC", "café.wav")
    assert load_task(saved(rows)).fingerprint == expected


@pytest.mark.parametrize(("encoding", "name"), [("utf-16", "UTF-16"), ("cp1252", "Windows-1252")])
def test_another_encoding_is_refused_by_name(encoding, name):
    Path("t.csv").write_text("text,label\ncafé,x", encoding=encoding)
    with pytest.raises(InputError, match=name):
        load_task("t.csv")


def test_only_the_missing_transcripts_are_made(rows):
    rows.loc[[3, 7], "transcript"] = None, math.nan
    written("clips.jsonl", "\n".join(json.dumps(row) for row in rows.to_dict("records")))
    task = load_task("clips.jsonl", transcribe=lambda _, clips: [f"heard {name}" for name in clips.id])
    assert task.clips.text.tolist() == rows.transcript.fillna("heard " + rows.id).tolist()
    assert "2 of 40 transcripts were made by speech recognition." in task.notes


@pytest.mark.parametrize(
    ("names", "harmless"),
    [(["safe", "not safe"], "safe"), (["nonsense", "insult"], None), (["hate", "nohate"], "nohate")],
)
def test_the_harmless_class_is_guessed_only_from_a_plain_name(texts, names, harmless):
    assert load_task(saved(texts.assign(label=names * 20))).harmless == harmless


def test_spellings_of_one_label_are_merged_and_said_to_be(texts):
    spellings = ["non-toxic", "non-toxic", "Non_Toxic", "non toxic", "nontoxic"] * 4 + ["1-2"] * 10 + ["12"] * 10
    task = load_task(saved(texts.assign(label=spellings).drop(columns="split")))
    assert task.classes == ["non-toxic", "1-2", "12"]
    assert "'Non_Toxic' as 'non-toxic'" in " ".join(task.notes)


@pytest.mark.parametrize("layout", ["list", "text", "columns"])
def test_several_labels_get_a_card_that_works(texts, layout):
    is_rude = texts.label == "rude"
    lists = [["rude", "loud"][: 1 + row % 2] if rude else [] for row, rude in enumerate(is_rude)]
    tables = {
        "list": texts.assign(label=lists),
        "text": texts.assign(label=["|".join(each) for each in lists]),
        "columns": texts.drop(columns="label").assign(rude=is_rude * 1, loud=texts.index % 2),
    }
    tables[layout].to_json("clips.jsonl", orient="records", lines=True)
    with pytest.raises(InputError, match="one task per label") as refused:
        load_task("clips.jsonl")
    card = "\n".join(line.strip() for line in str(refused.value).splitlines() if line.startswith("  "))
    assert load_task(written("rude.yaml", card)).clips.target.tolist() == is_rude.astype(int).tolist()


def test_a_card_renames_columns_maps_labels_and_selects_rows(texts):
    theirs = pd.DataFrame(
        {"words": texts.transcript, "toxic": texts.label, "part": texts.split, "lang": "no", "label": 7}
    )
    theirs = theirs.replace({"calm": "No", "rude": "Yes", "test": "devtest"})
    saved(pd.concat([theirs, theirs[:2].assign(toxic="Cannot say"), theirs[:3].assign(lang="se")]))
    card = """
        table: clips.csv
        columns: {transcript: words, label: toxic, split: part}
        labels: {no: calm, yes: rude, Cannot say: null}
        splits: {devtest: test}
        where: {lang: no}
    """
    task = load_task(written("card.yaml", card))
    assert content(task) == content(load_task(saved(texts, "plain.csv")))
    assert {"Left out 3 rows whose lang is not no.", "Left out 2 rows whose label the card maps to null."} < set(
        task.notes
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("harmles: calm", "Did you mean 'harmless'"),
        ("harmless: clam", "Did you mean 'calm'"),
        ("harm_within: [cue]", "needs a harmless class"),
        ("breakdowns: [cuee]", "Did you mean 'cue'"),
        ("name: 2026", "`name` is 2026"),
        ("name: ../up", "no slash"),
        ("notes: One note", "valid list"),
        ("language: English", "no language code"),
        ("reader: detoxy", "no class path"),
        ("columns: {lable: cue}", "Did you mean 'label'"),
        ("columns: {group: cues}", "Did you mean 'cue'"),
        ("labels: {clam: fine}", "Did you mean 'calm'"),
        ("evaluations:", "`key: value` pairs"),
        ("evaluations: {a: {metric: f1}}", "macro_f1"),
        ("evaluations: {a: {metric: false_positive_rate}}", "needs a harmless class"),
        ("evaluations: {a: {protocol: cv}}", "cv-grouped"),
        ("evaluations: {a: {were: {}}}", "Did you mean 'where'"),
        ("evaluations: {a: {where: {split: Test}}}", "Did you mean 'test'"),
        ("evaluations: {a: {where: {split: train}}}", "matches no clip"),
        ("evaluations: {a: {labels: cue}}", "no class: 'x'"),
        ("published: [{system: x, macro_f1: 0.5}]", "`published.0.evaluation` is missing"),
        ("published: [{system: x, macro_f1: 92.7, evaluation: test}]", "less than or equal to 1"),
        ("published: [{system: x, macro_f1: 0.5, evaluation: tset}]", "Did you mean 'test'"),
    ],
)
def test_a_wrong_card_is_refused_in_one_line(texts, text, message):
    with pytest.raises(InputError, match=re.escape(message)) as refused:
        load_task(written("card.yaml", f"table: {saved(texts.assign(cue='x'))}\n{text}"))
    assert "\n" not in str(refused.value)


def test_a_card_names_cells_as_they_are_typed(texts):
    table = texts.replace({"calm": "no", "rude": "yes"}).assign(ok=["TRUE", "FALSE"] * 20, room="007")
    evaluations = "{a: {where: {ok: TRUE, room: 007}}, b: {where: {split: [dev, test]}}}"
    task = load_task(written("card.yaml", f"table: {saved(table)}\nclasses: [no, yes]\nevaluations: {evaluations}"))
    assert (task.classes, task.harmless) == (["no", "yes"], "no")
    assert [len(task.answer_key(each).rows) for each in task.evaluations.values()] == [8, 16]
