"""Fetching a card's pinned files."""

from pathlib import Path

from speechtox.data.card import Card
from speechtox.errors import InputError
from speechtox.runtime import cache

TIMEOUT_SECONDS = 30


def downloaded(card: Card) -> Path:
    """The folder that holds the card's files, each checked against its SHA-256."""
    import pooch

    folder = cache.root() / "downloads" / card.name
    try:
        for name, source in card.downloads.items():
            downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
            pooch.retrieve(source.url, f"sha256:{source.sha256}", name, folder, downloader=downloader)
    except (OSError, ValueError) as error:
        cause = "its SHA-256 is not the pinned one" if "SHA256" in str(error) else type(error).__name__
        wanted = "".join(f"\n  {file}  from {source.url}" for file, source in card.downloads.items())
        raise InputError(
            f"Could not download {name} ({cause}). Put these files in {folder}, "
            f"or in a folder that you give with --data:{wanted}"
        ) from None
    return folder
