import gzip
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import speechtox
from speechtox.data.loading import load_task
from speechtox.errors import InputError
from speechtox.results.folder import Results
from speechtox.runtime.files import without_folders
from speechtox.systems.classical import Classical
from support.common import RESULTS, ROOT, saved, written


def test_a_later_or_damaged_record_is_refused(clips_table, cli):
    speechtox.bench(clips_table, systems="majority")
    (path,) = RESULTS.records_folder.glob("majority*")
    path.write_bytes(gzip.compress(b'{"format": 99}'))
    assert "later speechtox" in cli("report")[2]
    path.write_bytes(b"junk")
    assert "damaged" in cli("report")[2]


@pytest.mark.slow
def test_the_committed_records_give_the_committed_tables_and_hold_no_transcripts(cli):
    tasks = [path.parent for path in (ROOT / "results/reference").glob("*/records")]
    assert {"demo", "detoxy", "telugu"} <= {task.name for task in tasks}
    for task in tasks:
        shutil.copytree(task / "records", Path("results", task.name, "records"))
    assert cli("report")[0] == 0
    for task in tasks:
        rebuilt = Results(Path("results", task.name))
        pd.testing.assert_frame_equal(rebuilt.read_table(), Results(task).read_table(), atol=1e-4)
        assert not re.search("block-(words|sound)-", (task / "report-public.html").read_text())


def test_only_a_folder_of_ours_is_written_to(texts, cli):
    Path("shop").mkdir()
    before = Path(saved(texts, "shop/table.csv")).read_text()
    assert (
        "own table"
        in cli("bench", written("shop/shop.yaml", "table: table.csv"), "--systems", "majority", "--out", ".")[2]
    )
    assert "did not write" in cli("bench", saved(texts, "shop.csv"), "--systems", "majority", "--out", ".")[2]
    assert sorted(path.name for path in Path("shop").iterdir()) == ["shop.yaml", "table.csv"]
    assert Path("shop/table.csv").read_text() == before


def test_two_tables_of_one_name_do_not_mix_and_an_edit_or_a_move_is_announced(texts, cli):
    def bench(table, folder):
        Path(folder).mkdir(exist_ok=True)
        return cli("bench", saved(table, f"{folder}/clips.csv"), "--systems", "majority")

    bench(texts, "a")
    status, _, errors = bench(texts[1:], "b")
    assert (status, "another task of the same name" in errors, len(RESULTS.task().ids)) == (1, True, 40)
    assert "move to results/clips/superseded" in bench(texts[2:], "a")[2]
    shutil.rmtree("a")
    assert "are back" in bench(texts, "b")[2]


def test_data_that_changes_under_a_bench_is_not_reported_as_its_own(texts, monkeypatch):
    fit = Classical.fit

    def meanwhile(*given):
        RESULTS.open_task(load_task(saved(texts[1:])))
        fit(*given)

    monkeypatch.setattr(Classical, "fit", meanwhile)
    with pytest.raises(InputError, match="Another bench"):
        speechtox.bench(saved(texts), systems="ngram")


def test_forgotten_recordings_move_no_results(rows, texts):
    speechtox.bench(saved(rows), systems="majority")
    with pytest.raises(InputError, match="had 40 recordings"):
        speechtox.bench(saved(texts), systems="majority")
    assert (len(RESULTS.records()), RESULTS.superseded.exists()) == (1, False)


def test_a_checkpoint_out_of_reach_moves_no_results(texts, checkpoints, cli):
    shutil.copytree(checkpoints["bert"], "bert")
    arguments = ["bench", saved(texts), "--systems", "mbert:text.checkpoint=./bert:max_epochs=1"]
    cli(*arguments)
    before = RESULTS.read_table()
    shutil.rmtree("bert")
    assert cli(*arguments)[0] == 0
    assert "earlier results stay" in cli(*arguments, "--rerun")[2]
    assert RESULTS.read_table().equals(before)
    cli(*arguments, "--seeds", 2)
    assert RESULTS.read_table().status[0].startswith("only 1 of 2 seeds; seed 1 ./bert is neither")


@pytest.mark.parametrize("name", ["table.csv", "outputs.json", "clips.json.gz"])
@pytest.mark.parametrize("content", [b"", b"a;b\n\x1f\x8b"])
def test_a_damaged_output_is_made_again(texts, cli, name, content):
    expected = speechtox.bench(saved(texts), systems="majority")
    for command in (["score", "clips.csv", "clips.csv"], ["report"], ["bench", "clips.csv", "--systems", "majority"]):
        (RESULTS.folder / name).write_bytes(content)
        assert cli(*command)[0] == 0
    assert RESULTS.read_table().equals(expected)


def test_nothing_shared_holds_an_absolute_path(rows, checkpoints, clips_table, tmp_path):
    written("net.py", "from speechtox.networks.unimodal import MeanPool\n\nclass Net(MeanPool):\n    pass")
    written("mine.yaml", "extends: mbert\ninit_args: {network: {class_path: net.py:Net}, max_epochs: 1}")
    systems = [f"mine.yaml:text.checkpoint={checkpoints['bert']}", f"mbert:text.checkpoint={tmp_path}/my models/gone"]
    speechtox.bench(Path(saved(rows.drop(columns="id"))).absolute(), systems=systems, out=tmp_path / "results")
    shared = [
        path.read_bytes() for path in RESULTS.folder.glob("*.*") if path.name not in ("clips.json.gz", "report.html")
    ]
    shared += [gzip.decompress(path.read_bytes()) for path in RESULTS.records_folder.iterdir()]
    assert not [content for content in shared if tmp_path.parent.name.encode() in content]
    assert RESULTS.task().ids[:2] == ["0.wav", "1.wav"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("x=/home/me/my models/bert:y=2", r"x=~\w{6}/bert:y=2"),
        ("no file 'C:\\Users\\me\\a.pt' here", r"no file '~\w{6}/a.pt' here"),
        ("~/models/bert", r"~\w{6}/bert"),
        ("openai/whisper-small and ./a/b, https://example.org/a/b, 1 / 2", None),
    ],
)
def test_only_absolute_paths_lose_their_folders(text, kept):
    assert re.fullmatch(kept or re.escape(text), without_folders(text))
