"""The table that a benchmark ends in."""

import numpy as np

from speechtox.data.audit import NO_WORDS, SILENCE
from speechtox.report.sections import (
    COLLAPSED,
    KEY,
    NOT_RUN,
    OUTSIDE,
    SEEDS_LOST,
    TEXT_ALONE,
    TIED,
    Cell,
    Section,
    label,
    metric_title,
    outdated_notes,
)
from speechtox.results.comparison import Comparison
from speechtox.results.details import P_AGAINST_BEST, Details
from speechtox.results.entries import Entry, RowKey, Subset
from speechtox.results.figures import PUBLISHED, Figure
from speechtox.results.records import OK
from speechtox.results.statistics import LEVEL, MIN_GROUPS
from speechtox.runtime.files import without_folders


class Headline:
    def __init__(self, comparison: Comparison, details: Details) -> None:
        self.comparison, self.task = comparison, comparison.task
        figures = [*comparison.figures, *details.figures]
        self.figures = {(each.key, each.evaluation, each.metric): each for each in figures if each.exists}
        self.marks: set[str] = set()  # those that some cell has, and that therefore need a note

    def sections(self) -> list[Section]:
        comparison = self.comparison
        main = self._table(f"{self.task.title}: {metric_title(comparison.primary.metric)}", comparison.leading)
        for key in self._published_keys():
            papers = (self.figures.get((key, subset.evaluation, subset.metric)) for subset in comparison.leading)
            cells: list[Cell | str] = [Cell(figure.value_text) if figure else "" for figure in papers]
            main.rows.append([key.system.removesuffix(f" ({PUBLISHED})"), key.profile, key.audio, *cells])
            self.marks.add(PUBLISHED)
        sections = [main]
        with_audio = [subset for subset in comparison.with_audio if subset not in comparison.leading]
        if with_audio:
            sections.append(self._table("On the clips that have a recording", with_audio))
        main.notes = [*self._key_to_marks(), *outdated_notes(comparison.ranked), *self._notes_on_data()]
        failures = self._did_not_run()
        return [*sections, failures] if failures.rows else sections

    def _table(self, title: str, subsets: list[Subset]) -> Section:
        section = Section(title, [*KEY, *map(self._heading, subsets)])
        for entry in self.comparison.ranked:
            section.rows.append([*label(entry), *(self._cell(entry, subset) for subset in subsets)])
        return section

    def _heading(self, subset: Subset) -> str:
        if subset.metric == self.comparison.primary.metric:
            return f"{subset.name} (n={len(subset)})"
        return f"{subset.name}, {metric_title(subset.metric)} (n={len(subset)})"

    def _cell(self, entry: Entry, subset: Subset) -> Cell | str:
        key = entry.key
        figure = self.figures.get((key, subset.name, subset.metric))
        if figure is None:
            return self._marked(NOT_RUN)
        p_value = self.figures.get((key, subset.name, P_AGAINST_BEST))
        spread = self.figures.get((key, subset.name, f"{subset.metric}_seed_sd"))
        is_best = p_value is not None and p_value.value > 1 - LEVEL
        detail = figure.interval_text
        if is_best:
            detail += self._marked(TIED)
        if figure.status != OK:
            detail += self._marked(SEEDS_LOST)
        if entry.collapses[subset.protocol]:
            detail += self._marked(COLLAPSED)
        if self.comparison.from_text_alone(entry, entry.predicted(subset)):
            detail += self._marked(TEXT_ALONE)
        if spread:
            detail += f" {self._marked('±')}{spread.value:.3f}"
        if figure.n != len(subset):
            detail += f" n={figure.n}"
        return Cell(figure.value_text, detail, is_best)

    def _marked(self, mark: str) -> str:
        self.marks.add(mark)
        return mark

    def _published_keys(self) -> list[RowKey]:
        """Of the systems in this table, of each evaluation's best, and of leaderboards."""
        papers = [each for each in self.figures.values() if each.profile == PUBLISHED and each.metric == "macro_f1"]
        ours = {f"{entry.key.system} ({PUBLISHED})" for entry in self.comparison.entries}

        def is_shown(paper: Figure) -> bool:
            best = max(other.value for other in papers if other.evaluation == paper.evaluation)
            return paper.system in ours or paper.value == best or paper.system.startswith("leaderboard")

        return list(dict.fromkeys(paper.key for paper in papers if is_shown(paper)))

    def _key_to_marks(self) -> list[str]:
        entries = self.comparison.ranked
        if any(entry.record.outside_labels for entry in entries):
            self.marks.add(OUTSIDE)
        if any(entry.key.audio == "synthetic" for entry in entries):
            self.marks.add("synthetic")
        sources = "; ".join(dict.fromkeys(row.source for row in self.task.published))
        meanings = {
            TIED: f"{TIED} The best among rows with all clips, or not to be told apart from it (paired test at 5%).",
            "±": "± The standard deviation between seeds; the figure is their mean.",
            SEEDS_LOST: f"{SEEDS_LOST} Some seeds failed, and the figure is of the others alone: see 'Did not run'.",
            COLLAPSED: f"{COLLAPSED} Training collapsed, so the figure understates the system; table.csv says how.",
            TEXT_ALONE: f"{TEXT_ALONE} Predicted from the transcript alone where clips have no recording.",
            OUTSIDE: f"{OUTSIDE} Uses an encoder that was trained on outside toxicity labels.",
            NOT_RUN: f"{NOT_RUN} Not run here, as when these clips have no recordings; table.csv says why.",
            "synthetic": "synthetic: the speech is synthesised, so these rows say nothing about real recordings.",
            PUBLISHED: f"{PUBLISHED}: not our runs. From {sources}.",
        }
        notes = ["[ ] 95% interval, from a bootstrap over groups of clips."]
        return notes + [meaning for mark, meaning in meanings.items() if mark in self.marks]

    def _notes_on_data(self) -> list[str]:
        task, whole = self.task, self.comparison.whole
        recorded, clusters = np.array(task.recorded), np.array(task.clusters)
        coverage = ", ".join(f"{subset.name} {recorded[subset.rows].sum()}/{len(subset)}" for subset in whole)
        notes = [f"Clips with a recording of their own: {coverage}."]
        for subset, shown in zip(whole, self.comparison.leading, strict=True):
            if shown is not subset:
                notes.append(
                    f"{shown.name}: the {len(shown)} of {len(subset)} clips that every system can predict. "
                    f"table.csv also has {subset.name}, with all of them."
                )
            groups = len(np.unique(clusters[subset.rows]))
            if groups < MIN_GROUPS:
                notes.append(
                    f"{subset.name} has no interval: that takes {MIN_GROUPS} groups of clips, and it has {groups}."
                )
            if subset.metric != task.evaluations[subset.name].metric:
                only = task.classes[subset.targets[0]]
                notes.append(f"{subset.name} shows accuracy: every clip is {only!r}, so always saying that is perfect.")
        notes += [f"{each.check}: {each.clips} clips." for each in task.audit if each.check in (SILENCE, NO_WORDS)]
        if task.transcribed_by:
            notes.append(
                f"Missing transcripts were made by speech recognition ({without_folders(task.transcribed_by)})."
            )
        remarks = {subset.name: task.evaluations[subset.name].note for subset in whole}
        notes += [f"{name}: {remark}" for name, remark in remarks.items() if remark]
        return notes + task.notes

    def _did_not_run(self) -> Section:
        systems_by_reason: dict[str, list[str]] = {}
        for entry in self.comparison.entries:
            statuses = [entry.status(protocol) for protocol in entry.probabilities] or [entry.record.status]
            for status in dict.fromkeys(statuses):
                if status != OK:
                    systems_by_reason.setdefault(status, []).append(f"{entry.key.system} ({entry.key.profile})")
        rows = [without_folders([", ".join(systems), why]) for why, systems in systems_by_reason.items()]
        return Section("Did not run", ["system", "why"], rows)
