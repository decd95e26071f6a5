"""Every figure that follows from a task's records."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from speechtox.results import metrics
from speechtox.results.records import NO_HELD_OUT_AUDIO, OK, Record
from speechtox.results.statistics import LEVEL, Bootstrap, interval, p_against_best

COLUMNS = ["system", "profile", "audio", "evaluation", "metric", "value", "low", "high", "n", "status"]
WITH_AUDIO = "+audio"  # ends the name of an evaluation that is cut down to the clips with a recording
PUBLISHED = "published"
LABEL_METRICS = ("macro_f1", "precision", "recall", "accuracy")

Draws = dict[str, np.ndarray]  # metric: [seeds, draws]


@dataclass(frozen=True)
class View:
    """Clips that are scored together."""

    name: str
    protocol: str
    metric: str
    rows: np.ndarray
    targets: np.ndarray

    def where(self, keep: np.ndarray, suffix: str = "") -> "View":
        return View(self.name + suffix, self.protocol, self.metric, self.rows[keep], self.targets[keep])


class Entry:
    """A row of the table: one system's records, a seed each."""

    def __init__(self, records: list[Record], task: dict[str, Any]) -> None:
        self.record = next((record for record in records if record.status == OK), records[0])
        self.key = self.record.system, self.record.profile, self.record.audio
        self.seeds = [record for record in records if record.status == OK]
        index, shape = pd.Index(task["ids"]), (len(task["ids"]), len(task["classes"]))
        self.probabilities: dict[str, np.ndarray] = {}  # protocol: [seeds, clips, classes], NaN where not predicted
        self.shuffled: dict[tuple[str, str], np.ndarray] = {}  # (protocol, modality): [seeds, clips]
        for protocol in dict.fromkeys(name for record in self.seeds for name in record.protocols):
            runs = [record.protocols[protocol] for record in self.seeds if protocol in record.protocols]
            self.probabilities[protocol] = np.full((len(runs), *shape), np.nan)
            for seed, fit in ((seed, fit) for seed, fits in enumerate(runs) for fit in fits):
                self.probabilities[protocol][seed, index.get_indexer(fit["ids"])] = fit["probabilities"]
            for modality in {modality for fits in runs for fit in fits for modality in fit["shuffled"]}:
                labels = self.shuffled[protocol, modality] = self.probabilities[protocol].argmax(-1)
                for seed, fit in ((seed, fit) for seed, fits in enumerate(runs) for fit in fits if fit["shuffled"]):
                    labels[seed, index.get_indexer(fit["ids"])] = fit["shuffled"][modality]

    def predicted(self, view: View) -> View:
        """The part of the view that it has predictions for."""
        if view.protocol not in self.probabilities:
            return view.where(np.zeros(len(view.rows), bool))
        return view.where(np.isfinite(self.probabilities[view.protocol][:, view.rows, 0]).all(0))

    def labels(self, view: View) -> np.ndarray:
        return self.probabilities[view.protocol][:, view.rows].argmax(-1)

    def why_not(self, view: View) -> str:
        if not self.seeds:
            return self.record.status
        if view.protocol in self.probabilities:
            return NO_HELD_OUT_AUDIO
        return self.record.not_run.get(view.protocol, "not run for this evaluation")


class Comparison:
    def __init__(self, task: dict[str, Any], records: list[Record]) -> None:
        self.task, self.classes = task, task["classes"]
        self.harmless = self.classes.index(task["harmless"]) if task["harmless"] else None
        self.entries = [Entry(list(seeds), task) for _, seeds in groupby(records, key=lambda record: record.row)]
        clusters, recorded = np.array(task["clusters"]), np.array(task["recorded"], bool)
        self._resamples = lru_cache(maxsize=3)(lambda rows: Bootstrap(clusters[np.frombuffer(rows, int)]))
        whole = [
            View(name, spec["protocol"], spec["metric"], np.array(spec["rows"]), np.array(spec["targets"]))
            for name, spec in task["evaluations"].items()
        ]
        partial = [view for view in whole if 0 < recorded[view.rows].sum() < len(view.rows)]
        self.views = whole + [view.where(recorded[view.rows], WITH_AUDIO) for view in partial]
        self.primary = whole[0]

    def _bootstrap(self, view: View) -> Bootstrap:
        return self._resamples(view.rows.tobytes())

    def _p_values(self, view: View, scores: np.ndarray) -> np.ndarray:
        return p_against_best(scores, groups=len(self._bootstrap(view).counts))

    def _counts(self, view: View, labels: np.ndarray) -> np.ndarray:
        """[seeds, draws, classes, classes]."""
        return np.stack([self._bootstrap(view).confusions(view.targets, each, len(self.classes)) for each in labels])

    def _harm_f1(self, view: View, labels: np.ndarray) -> np.ndarray:
        truth = (view.targets != self.harmless).astype(int)
        counts = [self._bootstrap(view).confusions(truth, each != self.harmless, 2) for each in labels]
        return metrics.macro_f1(np.stack(counts))

    def _macro_f1(self, view: View, labels: np.ndarray) -> np.ndarray:
        return metrics.macro_f1(self._counts(view, labels))

    def _headline(self, entry: Entry, view: View) -> Draws:
        draws = metrics.of_evaluation(view.metric, self._counts(view, entry.labels(view)), self.harmless)
        if "macro_f1" not in draws:
            return draws
        bootstrap = self._bootstrap(view)
        seeds = entry.probabilities[view.protocol][:, view.rows]
        draws["calibration_error"] = np.stack(
            [metrics.calibration_error(each, view.targets, bootstrap) for each in seeds]
        )
        if len(self.classes) == 2:
            positive = 0 if self.harmless == 1 else 1
            ranked = [metrics.ranking_metrics(each[:, positive], view.targets == positive, bootstrap) for each in seeds]
            draws |= {name: np.stack([each[name] for each in ranked]) for name in ranked[0]}
        return draws

    @cached_property
    def _scored(self) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
        table, details = [], []
        for whole in self.views:
            contenders = {}
            for entry in self.entries:
                if not len((view := entry.predicted(whole)).rows):
                    table.append((*entry.key, view.name, view.metric, np.nan, np.nan, np.nan, 0, entry.why_not(view)))
                    continue
                draws = self._headline(entry, view)
                table += _rows(entry, view, draws)
                if len(seeds := draws[view.metric][:, 0]) > 1:
                    details.append(_point(entry, view, f"{view.metric}_seed_sd", seeds.std(ddof=1)))
                if view.metric == "macro_f1":
                    details += self._details(entry, view, draws["macro_f1"])
                    if len(view.rows) == len(whole.rows):
                        contenders[entry] = draws["macro_f1"].mean(0)
            if len(contenders) > 1:
                values = self._p_values(whole, np.stack(list(contenders.values())))
                details += [_point(entry, whole, "p_vs_best", p) for entry, p in zip(contenders, values, strict=True)]
        details += self._slices()
        return table, details

    def _details(self, entry: Entry, view: View, macro_f1: np.ndarray) -> Iterator[tuple[Any, ...]]:
        each = metrics.per_class(self._counts(view, entry.labels(view)))
        yield from _rows(entry, view, {f"{m}:{c}": each[m][..., k] for m in each for k, c in enumerate(self.classes)})
        for (protocol, modality), labels in sorted(entry.shuffled.items()):
            if protocol == view.protocol:
                drop = macro_f1 - self._macro_f1(view, labels[:, view.rows])
                yield from _rows(entry, view, {f"drop_shuffled_{modality}": drop})
        yield from self._gain(entry, view, "macro_f1")

    def _gain(self, entry: Entry, view: View, metric: str) -> Iterator[tuple[Any, ...]]:
        """The paired test that a recipe asks for with `compare_with`."""
        score = self._macro_f1 if metric == "macro_f1" else self._harm_f1
        for other in self.entries:
            wanted = other.key[:2] == (entry.record.compare_with, entry.record.profile) and entry.record.audio != "none"
            if wanted and len((shared := other.predicted(view)).rows):
                pair = np.stack([score(shared, each.labels(shared)).mean(0) for each in (entry, other)])
                yield from _rows(entry, shared, {f"{metric}_gain_over:{other.key[0]}": pair[:1] - pair[1:]})
                yield _point(entry, shared, f"{metric}_p_vs:{other.key[0]}", self._p_values(shared, pair).min())

    def _slices(self) -> Iterator[tuple[Any, ...]]:
        """The first evaluation, by each value of the card's columns."""
        for kind, metric in (("breakdowns", "macro_f1"), ("harm_within", "harm_macro_f1")):
            score = self._macro_f1 if metric == "macro_f1" else self._harm_f1
            for column, cells in self.task[kind].items():
                values = np.array(cells)[self.primary.rows]
                for value, entry in ((value, entry) for value in np.unique(values) if value for entry in self.entries):
                    if len((view := entry.predicted(self.primary.where(values == value, f"/{column}={value}"))).rows):
                        scores = {metric: score(view, entry.labels(view))}
                        scores["accuracy"] = metrics.label_metrics(self._counts(view, entry.labels(view)))["accuracy"]
                        yield from _rows(entry, view, scores)
                        yield from self._gain(entry, view, metric)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The headline metrics, then the published figures."""
        published = [
            (
                f"{row['system']} ({PUBLISHED})",
                PUBLISHED,
                row.get("audio", "real"),
                row["evaluation"],
                metric,
                row[metric],
            )
            for row in self.task["published"]
            for metric in LABEL_METRICS
            if metric in row
        ]
        return _frame(self._scored[0] + [(*row, np.nan, np.nan, None, OK) for row in published])

    @cached_property
    def details(self) -> pd.DataFrame:
        """Per-class scores, slices, tests, shuffles and systems' own diagnostics, in the table's columns."""
        diagnostics = []
        for entry in self.entries:
            for protocol, fits in entry.record.protocols.items():
                for name in fits[0]["diagnostics"] if fits else ():
                    errors, total = np.sum([fit["diagnostics"][name] for fit in fits], axis=0)
                    clips = sum(len(fit["ids"]) for fit in fits)
                    diagnostics.append((*entry.key, protocol, name, errors / max(total, 1), np.nan, np.nan, clips, OK))
        return _frame(self._scored[1] + diagnostics)

    @cached_property
    def cost(self) -> pd.DataFrame:
        rows = [
            {
                **dict(zip(COLUMNS, entry.key, strict=False)),
                "parameters": entry.record.cost["parameters"],
                "train_seconds": round(np.mean([fit["train_seconds"] for fit in entry.record.fits]), 2),
                "clips_per_second": round(entry.record.cost["clips_per_second"], 1),
                "seeds": len(entry.seeds),
                "hardware": entry.record.provenance["hardware"],
                "code_version": entry.record.code_version,
            }
            for entry in self.entries
            if entry.seeds and entry.record.cost
        ]
        return pd.DataFrame(rows, columns=None if rows else [*COLUMNS[:3], "clips_per_second"])

    def confusion(self, entry: Entry, view: View) -> np.ndarray:
        """Of the entry's first seed."""
        view = entry.predicted(view)
        return metrics.confusion(view.targets, entry.labels(view)[0], len(self.classes))

    def tied_with_best(self) -> set[tuple[str, ...]]:
        """(system, profile, audio, evaluation) of the best systems, and of those that cannot be told from them."""
        tied = self.details[(self.details.metric == "p_vs_best") & (self.details.value > 1 - LEVEL)]
        return set(tied[COLUMNS[:4]].itertuples(index=False, name=None))


def _rows(entry: Entry, view: View, draws: Draws) -> list[tuple[Any, ...]]:
    return [(*entry.key, view.name, name, *interval(each.mean(0)), len(view.rows), OK) for name, each in draws.items()]


def _point(entry: Entry, view: View, metric: str, value: float) -> tuple[Any, ...]:
    return *entry.key, view.name, metric, value, np.nan, np.nan, len(view.rows), OK


def _frame(rows: list[tuple[Any, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=COLUMNS).astype({"n": "Int64", "value": float}).round(6)
