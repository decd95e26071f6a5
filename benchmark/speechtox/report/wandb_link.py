"""Reaching Weights & Biases: whether to go online, which run is whose, and what it may be sent."""

import os
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from speechtox.results.folder import Results
from speechtox.results.records import Record
from speechtox.runtime.console import say
from speechtox.runtime.files import digest, write_atomic

PROBE_SECONDS, TIMEOUT_SECONDS = 3, 30
# By default wandb also sends the console, the command line, the code, the git state and the host's name.
PRIVATE = {
    "console": "off",
    "save_code": False,
    "disable_git": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    "host": "speechtox",
}
_failed_at: dict[str, float] = {}  # by address
RETRY_SECONDS = 600


def project() -> str:
    return os.environ.get("WANDB_PROJECT", "speechtox")


def is_disabled() -> bool:
    return os.environ.get("WANDB_MODE") == "disabled"


def metric_name(*parts: str) -> str:
    """wandb sorts and filters only by names of letters, digits and underscores, that start with no digit."""
    joined = "_".join(parts)
    name = re.sub(r"[^A-Za-z0-9]+", "_", joined).strip("_")
    if not joined.isascii():  # two names in another script would otherwise become one
        name += f"_{digest(joined)[:6]}"
    return f"_{name}" if name[:1].isdigit() else name


def is_online() -> bool:
    """Logged in, and the service answers. `wandb.login` would say no whenever the user has a run of their own open."""
    # Unless the user asked for them, wandb's own crash reports stay at home too.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import requests
    import wandb

    settings = wandb.setup().settings
    address = settings.base_url
    keys = settings.api_key, settings.identity_token_file, os.environ.get("WANDB_API_KEY")
    is_logged_in = any(keys) or requests.utils.get_netrc_auth(address)
    if not is_logged_in or os.environ.get("WANDB_MODE", settings.mode) in ("offline", "dryrun", "disabled"):
        return False
    if time.monotonic() < _failed_at.get(address, -RETRY_SECONDS) + RETRY_SECONDS:
        return False
    with suppress(requests.RequestException):
        if (
            requests.post(f"{address}/graphql", json={"query": "{ __typename }"}, timeout=PROBE_SECONDS).status_code
            < 500
        ):
            return True
    _failed_at[address] = time.monotonic()
    say(f"{address} does not answer, so wandb runs are kept offline.")
    return False


class RunIds:
    """Each of a folder's wandb runs keeps its id, so that it can be continued, and known once it is superseded."""

    def __init__(self, results: Results) -> None:
        self.folder = results.folder / "wandb" / "ids"

    def of(self, record: Record, anew: bool = False) -> str:
        file = self._file(record)
        if anew and file.exists():
            file.rename(file.with_name(f"replaced-{file.read_text()}"))
        return self._read(file)

    @property
    def of_comparison(self) -> str:
        """It also marks all the folder's runs as one set."""
        return self._read(self.folder / "comparison")

    def superseded(self, current: list[Record]) -> list[str]:
        kept = {self.folder / "comparison", *map(self._file, current)}
        return sorted(file.read_text() for file in self.folder.glob("[!.]*") if file not in kept)

    def _file(self, record: Record) -> Path:
        return self.folder / digest(record.name, record.setup)

    @staticmethod
    def _read(file: Path) -> str:
        if not file.exists():
            write_atomic(file, uuid.uuid4().hex[:16])
        return file.read_text()


def start_run(results: Results, run_id: str, online: bool, name: str, job_type: str, config: dict[str, Any]) -> Any:
    """Its own id overrules an inherited WANDB_RUN_ID, and `create_new` leaves alone a run of the user's own."""
    import wandb

    timeouts = {"init_timeout": TIMEOUT_SECONDS, "finish_timeout": 4 * TIMEOUT_SECONDS, "finish_timeout_raises": True}
    return wandb.init(
        id=run_id,
        resume="allow" if online else None,
        project=project(),
        group=results.folder.name,
        name=name,
        job_type=job_type[:64],
        config=config | {"task": results.folder.name, "run": run_id, "results": RunIds(results).of_comparison},
        allow_val_change=True,
        dir=results.folder,
        mode="online" if online else "offline",
        reinit="create_new",
        settings=wandb.Settings(silent=True, **timeouts, **PRIVATE),
    )
