import gzip
import shutil
from pathlib import Path

import pandas as pd

import speechtox
from speechtox.results.folder import Results
from support.common import RESULTS, ROOT


def test_a_later_or_damaged_record_is_refused(clips_table, cli):
    speechtox.bench(clips_table, systems="majority")
    (path,) = RESULTS.records_folder.glob("majority*")
    path.write_bytes(gzip.compress(b'{"format": 99}'))
    assert "later speechtox" in cli("report")[2]
    path.write_bytes(b"junk")
    assert "damaged" in cli("report")[2]


def test_the_committed_records_give_the_committed_tables_and_hold_no_transcripts(cli):
    tasks = [path.parent for path in (ROOT / "results/reference").glob("*/records")]
    assert {"demo", "detoxy", "telugu"} <= {task.name for task in tasks}
    for task in tasks:
        shutil.copytree(task / "records", Path("results", task.name, "records"))
    assert cli("report")[0] == 0
    for task in tasks:
        rebuilt = Results(Path("results", task.name))
        pd.testing.assert_frame_equal(rebuilt.read_table(), Results(task).read_table(), atol=1e-4)
        assert "clips = {};" in (task / "report-public.html").read_text()
