"""The recordings in a folder, and the files that are not."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from speechtox.data.audio.decoding import has_sound
from speechtox.data.text import MEDIA_SUFFIXES
from speechtox.errors import some


@dataclass
class Contents:
    folder: Path
    recordings: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)

    @property
    def note(self) -> str:
        names = some(path.relative_to(self.folder).as_posix() for path in self.skipped)
        return f"Skipped {len(self.skipped)} that are hidden, unreadable or have no sound: {names}." if names else ""


def contents_of(folder: Path) -> Contents:
    """A file counts if it is named like a recording, so that a damaged one is reported, or if FFmpeg hears it."""
    found, visited = Contents(folder), {folder.resolve()}
    walk = os.walk(folder, onerror=lambda error: found.skipped.append(Path(error.filename)), followlinks=True)
    for parent, subfolders, names in walk:
        for subfolder in sorted(Path(parent, name) for name in subfolders):
            if subfolder.name.startswith(".") or subfolder.resolve() in visited:
                subfolders.remove(subfolder.name)
                found.skipped.append(subfolder)
            visited.add(subfolder.resolve())
        for file in (Path(parent, name) for name in names):
            is_named_so = file.suffix.lower() in MEDIA_SUFFIXES
            counts = not file.name.startswith(".") and (is_named_so or (file.is_file() and has_sound(file)))
            (found.recordings if counts else found.skipped).append(file)
    found.recordings.sort()
    found.skipped.sort()
    return found
