"""The table that a benchmark ends in, and what must be read beside it."""

import numpy as np

from speechtox.data.audit import NO_WORDS, SILENCE
from speechtox.report.lookup import Lookup
from speechtox.report.sections import KEY, NOT_RUN, OUTDATED, TIED, Cell, Section, label, metric_title, outdated_notes
from speechtox.results.details import P_AGAINST_BEST
from speechtox.results.entries import Entry
from speechtox.results.records import OK
from speechtox.results.statistics import LEVEL, MIN_GROUPS
from speechtox.results.subsets import Subset
from speechtox.runtime.files import without_folders

NEARLY_ALL_TIE = 0.75  # of a column's rows, controls aside; to mark so many would say nothing
FEW_ROWS = 3


def headline(lookup: Lookup) -> Section:
    comparison = lookup.comparison
    section = scores_table(
        lookup, f"{lookup.task.title}: {metric_title(comparison.primary.metric)}", comparison.leading
    )
    section.notes = [note for note in section.notes if not note.startswith(OUTDATED)] + outdated_notes(
        comparison.ranked
    )
    return section


def scores_table(lookup: Lookup, title: str, subsets: list[Subset]) -> Section:
    section = Section(title, [*KEY, *(_heading(lookup, subset) for subset in subsets)])
    section.lower_is_better = [len(KEY) + number for number, each in enumerate(subsets) if not each.higher_is_better]
    tied = {subset: _tied(lookup, subset) for subset in subsets}
    for entry in lookup.comparison.ranked:
        cells = [_cell(lookup, entry, subset, entry in (tied[subset] or [])) for subset in subsets]
        if any(cell != NOT_RUN for cell in cells) or subsets is lookup.comparison.leading:
            section.rows.append([*label(entry), *cells])
    section.notes = ["[ ] 95% interval, from a bootstrap over groups of clips", *section.key_to_marks()]
    if any("±" in text for row in section.texts() for text in row[len(KEY) :]):
        section.notes.append("± the standard deviation between seeds; the figure is their mean")
    if undecided := [subset.name for subset, entries in tied.items() if entries is None]:
        section.notes.append(f"Nearly every row ties on {', '.join(undecided)}, so none is marked there.")
    return section


def _heading(lookup: Lookup, subset: Subset) -> str:
    remarks = [f"n={len(subset)}"]
    if subset.metric != lookup.comparison.primary.metric:
        remarks.append(metric_title(subset.metric))
    if not subset.higher_is_better:
        remarks.append("lower is better")
    if lookup.caveat(subset):
        remarks.append(lookup.caveat(subset))
    return f"{subset.name} ({', '.join(remarks)})"


def _tied(lookup: Lookup, subset: Subset) -> list[Entry] | None:
    """The best and its equals, or None if that is nearly everyone."""
    tested = {entry: p for entry in lookup.comparison.ranked if (p := lookup.figure(entry, subset, P_AGAINST_BEST))}
    tied = [entry for entry, p in tested.items() if p.value > 1 - LEVEL]
    ties = [entry in tied for entry in tested if not entry.record.control]
    return None if len(ties) > FEW_ROWS and np.mean(ties) >= NEARLY_ALL_TIE else tied


def _cell(lookup: Lookup, entry: Entry, subset: Subset, is_best: bool) -> Cell | str:
    figure, paper = lookup.figure(entry, subset), lookup.papers(subset).get(entry.key.system)
    published = f"{paper.macro_f1:.3f}" if paper else ""
    if figure is None:
        return Cell(NOT_RUN, published=published) if paper else NOT_RUN
    detail = figure.interval_text
    if spread := lookup.figure(entry, subset, f"{subset.metric}_seed_sd"):
        detail += f" ±{spread.value:.3f}"
    if figure.n != len(subset):
        detail += f" n={figure.n}"
    return Cell(figure.value_text, detail, is_best, (TIED if is_best else "") + lookup.marks(entry, subset), published)


def did_not_run(lookup: Lookup) -> Section:
    systems_by_reason: dict[str, list[str]] = {}
    for entry in lookup.comparison.entries:
        statuses = [entry.status(protocol) for protocol in entry.protocols] or [entry.record.status]
        for status in dict.fromkeys(statuses):
            if status != OK:
                systems_by_reason.setdefault(status, []).append(f"{entry.key.system} ({entry.key.profile})")
    rows = [without_folders([", ".join(systems), why]) for why, systems in systems_by_reason.items()]
    return Section("Did not run", ["system", "why"], rows)


def notes_on_data(lookup: Lookup) -> Section:
    task, comparison = lookup.task, lookup.comparison
    coverage = ", ".join(f"{subset.name} {subset.recorded.sum()}/{len(subset)}" for subset in comparison.whole)
    notes = [f"Clips with a recording of their own: {coverage}."]
    if any(entry.key.audio == "synthetic" for entry in comparison.ranked):
        notes.append("synthetic: the speech is synthesised, so these rows say nothing about real recordings.")
    for subset, shown in zip(comparison.whole + comparison.transfer, comparison.leading, strict=True):
        notes += _notes_on_evaluation(lookup, subset, shown)
    notes += [f"{each.check}: {each.clips} clips." for each in task.audit if each.check in (SILENCE, NO_WORDS)]
    if task.transcribed_by:
        notes.append(f"Missing transcripts were made by speech recognition ({without_folders(task.transcribed_by)}).")
    if task.published:
        notes.append(f"Published figures are from {'; '.join(dict.fromkeys(row.source for row in task.published))}.")
    return Section("About the data", notes=notes + task.notes)


def _notes_on_evaluation(lookup: Lookup, subset: Subset, shown: Subset) -> list[str]:
    notes, own, target = [], lookup.task.evaluations.get(subset.name), lookup.task.transfer.get(subset.name)
    if shown is not subset:
        notes.append(
            f"{shown.name}: the {len(shown)} of {len(subset)} clips that every system can predict. "
            f"table.csv also has {subset.name}, with all of them."
        )
    groups = len(np.unique(subset.clips.clusters[subset.rows]))
    if groups < MIN_GROUPS:
        notes.append(f"{subset.name} has no interval: that takes {MIN_GROUPS} groups of clips, and it has {groups}.")
    if subset.metric != (own.metric if own else "macro_f1"):
        only = subset.classes.names[subset.targets[0]]
        notes.append(f"{subset.name} shows accuracy: every clip is {only!r}, so always saying that is perfect.")
    if own and own.note:
        notes.append(f"{subset.name}: {own.note}")
    if target:
        how = "by class" if target.classes == lookup.task.classes else "harmful against harmless"
        notes.append(
            f"{subset.name}: {target.evaluation} of {target.title}, scored {how}. {target.left_out} clips are left "
            f"out, as their sentence or recording is in train or dev here. {target.note}".strip()
        )
    return notes
