"""Pretrained checkpoints: a Hugging Face name, `name@revision`, or a local folder."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import xxhash

from speechtox.errors import UnavailableError
from speechtox.runtime.cache import Shelf
from speechtox.runtime.files import digest


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str  # the hub's commit, or a digest of the folder's files
    local: bool

    @property
    def title(self) -> str:
        return Path(self.name).name

    def unavailable(self, error: Exception) -> UnavailableError:
        return UnavailableError(f"{self.name} cannot be loaded: {str(error).strip().splitlines()[0][:200]}")


def resolve(checkpoint: str) -> Checkpoint:
    folder = Path(checkpoint).expanduser()
    if not folder.is_dir():
        return _from_hub(checkpoint)
    files = sorted(file for file in folder.iterdir() if file.is_file())
    stats = [(file.name, (stat := file.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file in files]
    return Checkpoint(str(folder), _folder_digest(folder.resolve(), tuple(stats)), local=True)


@functools.cache
def _folder_digest(folder: Path, stats: tuple[tuple[str, int, int, int], ...]) -> str:
    shelf, key = Shelf("checkpoint-folders"), digest(folder, stats)
    if (known := shelf.get_json(key)) is None:
        content = xxhash.xxh3_128()
        for name, *_ in stats:
            with (folder / name).open("rb") as file:
                while block := file.read(2**24):
                    content.update(block)
        shelf.put_json(key, known := content.hexdigest())
    return known


@functools.cache
def _from_hub(checkpoint: str) -> Checkpoint:
    """The revision that is already downloaded is kept, so results stay put and need no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    name, _, revision = checkpoint.partition("@")
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise UnavailableError(f"{checkpoint} is neither a folder nor a Hugging Face model name")
    config = try_to_load_from_cache(name, "config.json", revision=revision or None)
    if not isinstance(config, str):
        try:
            config = hf_hub_download(name, "config.json", revision=revision or None)
        except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
            raise UnavailableError(
                f"{checkpoint} could not be downloaded from Hugging Face; check the name and the connection, "
                "or give a local folder"
            ) from error
    return Checkpoint(name, Path(config).parent.name, local=False)
