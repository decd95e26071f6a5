"""The cache's keys, its damaged entries and its size."""

import os
import shutil
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

from speechtox.data.loading import load_task
from speechtox.errors import InputError
from speechtox.features.encoders import SpeechEncoder, TextEncoder
from speechtox.runtime import cache
from support.common import written
from support.media import tone, write_audio


def test_the_cache_key_covers_everything_that_features_depend_on(checkpoints, cold_cache, monkeypatch):
    def shelf(checkpoint=checkpoints["bert"], **options):
        return TextEncoder(checkpoint, **options).shelves()["frames"].folder

    monkeypatch.setenv("SPEECHTOX_PRECISION", "bf16")
    shutil.copytree(checkpoints["bert"], "bert")
    assert shelf("bert") == shelf() == shelf(output="mean")
    Path("bert/model.safetensors").write_bytes(b"other weights")
    folders = [shelf(), shelf("bert"), shelf(depth=1), shelf(checkpoints["distilbert"])]
    monkeypatch.setenv("SPEECHTOX_PRECISION", "fp32")
    assert len({*folders, shelf()}) == 5


def test_a_recording_is_known_by_its_samples(rows, cold_cache):
    def recording(**changes):
        rows.assign(audio=["own.wav", *rows.audio[1:]], **changes).to_csv("clips.csv", index=False)
        return load_task("clips.csv").clips.recording[0]

    stat = write_audio(Path("own.wav"), tone(300)).stat()
    whole, span = recording(), recording(end=0.3)
    os.utime(write_audio(Path("own.wav"), tone(400)), ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert len({whole, span, recording()}) == 3


def test_damaged_entries_are_made_again(clips_table, checkpoints, cold_cache):
    def features():
        return list(SpeechEncoder(checkpoints["whisper"]).features(load_task(clips_table).clips))

    before = features()
    entries = sorted(cold_cache.glob("features/*/*/*"))
    for number, entry in enumerate(entries):
        content = entry.read_bytes()
        entry.write_bytes(
            [b"", content[:-9], content[:-1] + bytes([content[-1] ^ 1]), entries[-1].read_bytes()][number % 4]
        )
    assert all(np.array_equal(a, b) for a, b in zip(before, features(), strict=True))


def test_an_entry_from_another_shelf_is_a_miss(cold_cache):
    first, second = cache.Shelf("first"), cache.Shelf("second")
    first.put("key", np.arange(3))
    shutil.copytree(first.folder, second.folder, dirs_exist_ok=True)
    assert first.get("key").tolist() == [0, 1, 2]
    assert second.get("key") is None


def test_the_cache_reports_prunes_and_checks_for_space(clips_table, cold_cache, cli, monkeypatch):
    load_task(clips_table)
    others = [
        "features/mine",
        "features/mfcc_2026010112000000",
        "features/run-0123456789abcdef",
        f"unfinished/{'0' * 32}",
    ]
    mine = [Path(written(cold_cache / folder / "ab" / "notes.txt", "mine")) for folder in others]
    assert "features/waveforms" in cli("cache", "--prune", 1)[1]
    assert "features/waveforms" not in cli("cache", "--prune", 0)[1]
    assert all(file.exists() for file in mine)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(InputError, match="GB free"):
        load_task(clips_table)
