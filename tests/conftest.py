import os

import pandas as pd
import pytest
from hypothesis import settings

from speechtox.cli import main
from support.common import SHARED
from support.media import tone, write_audio

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

WORDS = {"calm": ("lovely", "kind", "gentle", "sweet"), "rude": ("awful", "dreadful", "useless", "rotten")}
THINGS = ("hat", "soup", "plan", "song", "map")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test reads the user's cache or wandb login, and none of them talks to wandb's service."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in ("SPEECHTOX_CACHE", "NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("WANDB_MODE", "disabled")
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        yield


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHTOX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    from support.tiny import save_checkpoints

    return save_checkpoints(tmp_path_factory.mktemp("checkpoints"))


@pytest.fixture
def network(checkpoints):
    encoders = f"audio.checkpoint={checkpoints['whisper']}:text.checkpoint={checkpoints['bert']}"
    return f"cross-modal-mbert:{encoders}:max_epochs=6:batch_size=4"


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real data is not here")
    return SHARED


@pytest.fixture(scope="session")
def clips_table(tmp_path_factory):
    """40 clips with a split, whose class shows in both the words and the pitch."""
    folder, rows = tmp_path_factory.mktemp("clips"), []
    for label, words in WORDS.items():
        for word in words:
            for thing in THINGS:
                number = len(rows)
                hertz, seconds = (900 if label == "rude" else 200) + 7 * number, 0.4 + 0.09 * (number % 7)
                write_audio(folder / "audio" / f"{number}.wav", tone(hertz, seconds, seed=number))
                split = {"song": "dev", "map": "test"}.get(thing, "train")
                rows.append(
                    (f"{number:03}", f"audio/{number}.wav", f"What {'a ' * (number % 3)}{word} {thing}", label, split)
                )
    pd.DataFrame(rows, columns=["id", "audio", "transcript", "label", "split"]).to_csv(
        folder / "clips.csv", index=False
    )
    return folder / "clips.csv"


@pytest.fixture
def rows(clips_table):
    """That table, to change and save elsewhere."""
    table = pd.read_csv(clips_table, dtype=str)
    return table.assign(audio=[str(clips_table.parent / path) for path in table.audio])


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def bimodal(checkpoints):
    encoders = f"audio.checkpoint={checkpoints['whisper']}:text.checkpoint={checkpoints['bert']}"
    return f"cross-modal-mbert:{encoders}:max_epochs=8"


@pytest.fixture
def texts(rows):
    """That table without its recordings."""
    return rows.drop(columns="audio")
