"""DeToxy's clips, straight out of the corpora's archives."""

import io
import shutil
import tarfile
from pathlib import Path

import pytest

from speechtox.data.loading import load_task
from speechtox.data.readers import archives
from speechtox.runtime import cache
from support.detoxy import pitches, write_corpora, write_detoxy


def packed(folder, kind, archive=None):
    made = shutil.make_archive(str(archive or folder), kind, folder.parent, folder.name)
    shutil.rmtree(folder)
    return Path(made)


@pytest.fixture
def expected(cold_cache):
    """Each corpus is packed as its publisher packs it."""
    data = write_detoxy(Path("data"))
    hertz = write_corpora(data)
    (data / "cv-corpus-17.0/en/clips/common_voice_en_2.mp3").write_bytes(b"not in the task")
    for split in ("train", "dev_splits_complete", "output_repeated_splits_test"):
        packed(data / "MELD.Raw" / split, "gztar")
    (data / "MELD.Raw/._train.tar.gz").write_bytes(b"stub")
    packed(data / "VCTK/wav48_silence_trimmed", "zip", data / "VCTK/VCTK-Corpus-0.92")
    kinds = {"cv-corpus-17.0": "gztar", "MELD.Raw": "gztar", "LJSpeech-1.1": "bztar", "VCTK": "zip", "MOSEI": "zip"}
    for corpus, kind in kinds.items():
        packed(data / corpus, kind)
    return hertz


def test_only_the_tasks_clips_are_taken_and_only_once(expected, cold_cache, monkeypatch):
    before = sorted(Path("data").rglob("*"))
    assert pitches(load_task("detoxy", "data")) == pytest.approx(expected, abs=3)
    assert sorted(Path("data").rglob("*")) == before
    assert [file.name for file in cold_cache.rglob("*.mp3")] == ["common_voice_en_1.mp3"]
    with monkeypatch.context() as patch:
        patch.setattr(archives, "_Search", None)
        assert len(pitches(load_task("detoxy", "data"))) == len(expected)
    next(cold_cache.rglob("*.mp3")).unlink()
    assert len(pitches(load_task("detoxy", "data"))) == len(expected)
    cache.prune(0)
    assert not list(cold_cache.rglob("*.mp3"))


def test_an_archive_that_is_cut_short_is_named_and_stops_nothing(expected):
    archive = Path("data/MELD.Raw.tar.gz")
    whole = archive.read_bytes()
    archive.write_bytes(whole[: len(whole) // 2])
    task = load_task("detoxy", "data")
    assert len(expected) - 3 <= len(pitches(task)) < len(expected)
    assert any(note.startswith("MELD.Raw.tar.gz cannot be read to its end") for note in task.notes)
    archive.write_bytes(whole)
    assert len(pitches(load_task("detoxy", "data"))) == len(expected)


def test_a_members_own_path_and_links_are_never_used(cold_cache, tmp_path):
    with tarfile.open("odd.tar", "w") as archive:
        outside, link = tarfile.TarInfo("../../../clips/a.mp3"), tarfile.TarInfo("clips/b.mp3")
        outside.size, link.type, link.linkname = 5, tarfile.SYMTYPE, "odd.tar"
        archive.addfile(outside, io.BytesIO(b"sound"))
        archive.addfile(link)
    taken = archives.take(Path("odd.tar"), ["clips/a.mp3", "clips/b.mp3"])
    assert list(tmp_path.rglob("*.mp3")) == [taken.folder / "clips/a.mp3"]
