"""Taking some files out of a corpus's archive, in one pass, without unpacking the rest."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from speechtox.runtime.cache import Shelf
from speechtox.runtime.console import say
from speechtox.runtime.files import write_atomic

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
SUFFIXES = (*TAR_SUFFIXES, ".zip")
NESTING = 2  # MELD and VCTK come as archives of archives
MAX_FILE_BYTES = 2**30  # nine hours of 16 kHz WAV
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError)


class Taken(NamedTuple):
    folder: Path  # holds each file that was found, at its wanted path
    problem: str  # why the archive could not be read to its end, if so


def take(archive: Path, wanted: Collection[str]) -> Taken:
    """`wanted` are the ends of members' paths, in any letter case. An archive is read once, until it changes."""
    stat = archive.stat()
    shelf = Shelf(f"from-{archive.name}", archive.name, stat.st_size, stat.st_mtime_ns, sorted(wanted))
    with shelf.lock():
        done = shelf.get_json("done")
        if done is None or not all((shelf.folder / path).is_file() for path in done["found"]):
            say(f"Looking through {archive.name} ({stat.st_size / 1e9:.1f} GB) for the task's recordings, once.")
            search = _Search(wanted)
            for path, content in search.through(archive):
                shelf.require_space(len(content))
                write_atomic(shelf.folder / path, content)  # our own path: a member's could lead anywhere
            done = {"found": search.found, "problem": search.problem}
            shelf.put_json("done", done)
    return Taken(shelf.folder, done["problem"])


class _Search:
    def __init__(self, wanted: Collection[str]) -> None:
        self.wanted = {tuple(path.lower().split("/")): path for path in wanted}
        self.lengths = {len(parts) for parts in self.wanted}
        self.found: list[str] = []
        self.problem = ""

    def through(self, archive: Path) -> Iterator[tuple[str, bytes]]:
        """(wanted path, content). What was found before any damage is kept."""
        with archive.open("rb") as file:
            try:
                yield from self._within(archive.name, file, NESTING)
            except DAMAGE as error:
                self.problem = str(error) or type(error).__name__

    def _within(self, name: str, file: IO[bytes], nesting: int) -> Iterator[tuple[str, bytes]]:
        is_zip = name.lower().endswith(".zip")
        for member, content in _zip_members(file) if is_zip else _tar_members(file):
            parts = PurePosixPath(member.lower()).parts
            path = next(filter(None, (self.wanted.get(parts[-length:]) for length in self.lengths)), None)
            if path:
                self.found.append(path)
                yield path, content.read(MAX_FILE_BYTES)
            # A zip is read from its end, which a stream of tar does not allow.
            elif nesting and is_archive(parts[-1]) and (is_zip or parts[-1].endswith(TAR_SUFFIXES)):
                yield from self._within(member, content, nesting - 1)


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not name.startswith(".")  # macOS leaves ._ stubs beside files


def _tar_members(file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=file, mode="r|*") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep millions of headers
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, content


def _zip_members(file: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(file) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.header_offset):  # going back is slow
            if not member.is_dir():
                with archive.open(member) as content:
                    yield member.filename, content
