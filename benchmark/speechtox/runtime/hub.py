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
        first_line = str(error).strip().partition("\n")[0][:200]
        return UnavailableError(_login_advice(self.name, error) or f"{self.name} cannot be loaded: {first_line}")


def resolve(checkpoint: str, download: bool = True) -> Checkpoint:
    """Raises UnavailableError if it cannot be had."""
    folder = Path(checkpoint).expanduser()
    if not folder.is_dir():
        return _from_hub(checkpoint, download)
    stats = {file.name: file.stat() for file in sorted(folder.iterdir()) if file.is_file()}
    stamps = tuple((name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats.items())
    return Checkpoint(str(folder), _folder_digest(folder.resolve(), stamps), local=True)


@functools.cache
def _folder_digest(folder: Path, stats: tuple[tuple[str, int, int, int], ...]) -> str:
    shelf, key = Shelf("checkpoint-folders"), digest(folder, stats)
    if (known := shelf.get_json(key)) is None:
        content = xxhash.xxh3_128()
        for name, *_ in stats:
            with (folder / name).open("rb") as file:
                while block := file.read(2**24):
                    content.update(block)
        known = content.hexdigest()
        shelf.put_json(key, known)
    return known


@functools.cache
def _from_hub(checkpoint: str, download: bool) -> Checkpoint:
    """The revision that is already downloaded is kept, so results stay put and need no network."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    name, _, revision = checkpoint.partition("@")
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise UnavailableError(f"{checkpoint} is neither a folder nor a Hugging Face model name")
    config = try_to_load_from_cache(name, "config.json", revision=revision or None)
    if not isinstance(config, str):
        if not download:
            raise UnavailableError(f"{name} has not been downloaded")
        try:
            # One try first: the download itself retries for half a minute, and each bench offline would wait for it.
            get_hf_file_metadata(hf_hub_url(name, "config.json", revision=revision or None))
            config = hf_hub_download(name, "config.json", revision=revision or None)
        except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
            advice = _login_advice(name, error) or (
                f"{name} could not be downloaded from Hugging Face; check the name and the connection, "
                "or give a local folder"
            )
            raise UnavailableError(advice) from error
    return Checkpoint(name, Path(config).parent.name, local=False)


def _login_advice(name: str, error: BaseException | None) -> str | None:
    """What to do, if the hub refused us at some point in the error's chain of causes."""
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    while error:
        if isinstance(error, GatedRepoError):
            return f"{name} is gated: accept its terms on Hugging Face, then log in with `hf auth login`"
        if isinstance(error, RepositoryNotFoundError):
            return f"{name} is not on Hugging Face, or is private; check the name, or log in with `hf auth login`"
        error = error.__cause__
    return None
