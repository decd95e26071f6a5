"""What readers ask first, answered in sentences."""

from dataclasses import dataclass

from speechtox.errors import some
from speechtox.report.lookup import Lookup
from speechtox.report.sections import full_name, metric_title, p_text, signed
from speechtox.results.details import BEHIND_BEST, GAIN_OVER, P_AGAINST, P_AGAINST_BEST
from speechtox.results.entries import Entry
from speechtox.results.figures import Figure
from speechtox.results.statistics import LEVEL, MIN_GROUPS
from speechtox.results.subsets import Subset


@dataclass(frozen=True)
class Answer:
    question: str
    text: str


def answers(lookup: Lookup) -> list[Answer]:
    primary = lookup.comparison.primary
    ranked = lookup.best_first(primary)
    if not ranked:
        return [Answer("Which is best?", f"No system has a figure for all the clips of {_named(lookup, primary)}.")]
    found = [
        Answer("Which is best?", _best(lookup, ranked)),
        Answer("Is that certain?", _certainty(lookup, [entry for entry, _ in ranked])),
        Answer("How does it compare with the papers?", _against_papers(lookup)),
        Answer("Does it hold up elsewhere?", _elsewhere(lookup, ranked[0][0])),
    ]
    return [answer for answer in found if answer.text]


def _named(lookup: Lookup, subset: Subset) -> str:
    return f"{subset.name} ({lookup.caveat(subset)})" if lookup.caveat(subset) else subset.name


def _shown(figure: Figure) -> str:
    return figure.value_text + figure.interval_text


def _best(lookup: Lookup, ranked: list[tuple[Entry, Figure]]) -> str:
    primary, best = lookup.comparison.primary, ranked[0][1]
    level = [full_name(entry) for entry, figure in ranked if round(figure.value - best.value, 6) == 0]
    who = level[0] if len(level) == 1 else f"{some(level, 3)}, level"
    clips = f"the {len(primary):,} clips of {_named(lookup, primary)}"
    text = f"{who}, with {metric_title(primary.metric)} {_shown(best)} on {clips}."
    if len(set(primary.targets)) == 1:
        text += f" Every clip is {primary.classes.names[primary.targets[0]]!r}, so always saying that is perfect."
    return text


def _certainty(lookup: Lookup, ranked: list[Entry]) -> str:
    primary, (best, *others) = lookup.comparison.primary, ranked
    if not others:
        return "No other system has a figure for these clips."
    p_values = {entry: p.value for entry in others if (p := lookup.figure(entry, primary, P_AGAINST_BEST))}
    gaps = {entry: lookup.figure(entry, primary, BEHIND_BEST) for entry in others}
    runner_up = next((entry for entry, gap in gaps.items() if gap and round(gap.value, 6)), others[0])
    gap = gaps[runner_up]
    if not (p_values and gap):
        return f"There is no test: that takes macro F1, on at least {MIN_GROUPS} groups of clips."
    tied = [entry for entry, value in p_values.items() if value > 1 - LEVEL]
    verdict = f"No: it cannot be told apart from {some(map(full_name, tied), 3)}." if tied else "Yes."
    pairs = f"corrected for all pairs of {len(ranked)} rows" if len(others) > 1 else "paired"
    text = f"{verdict} It leads {full_name(runner_up)} by {signed(gap)}, p = {p_text(p_values[runner_up])}, {pairs}."
    rival = best.record.compare_with or ""
    gain, planned = (lookup.figure(best, primary, primary.metric + part + rival) for part in (GAIN_OVER, P_AGAINST))
    if gain and planned and any(entry.key.system == rival for entry in tied):
        text += (
            f" Its recipe named {rival} beforehand, and that one test needs no correction: "
            f"{signed(gain)}, p = {p_text(planned.value)}."
        )
    return text


def _against_papers(lookup: Lookup) -> str:
    subsets = [each for each in lookup.comparison.leading if lookup.papers(each) and lookup.best_first(each)]
    held_out = [each for each in subsets if not each.evaluation.startswith("dev")] or subsets
    return " ".join(_against_paper(lookup, each) for each in held_out) or "No published figure is for these clips."


def _against_paper(lookup: Lookup, subset: Subset) -> str:
    paper = max(lookup.papers(subset).values(), key=lambda row: row.macro_f1)
    ranked = lookup.best_first(subset)
    best, figure = ranked[0]
    place = "above" if figure.low > paper.macro_f1 else "below" if figure.high < paper.macro_f1 else "within error of"
    text = (
        f"On {_named(lookup, subset)} our best, {full_name(best)}, has {_shown(figure)}, "
        f"{place} the best published {paper.macro_f1:.3f} ({paper.system}"
    )
    ours = next(((entry, each) for entry, each in ranked if entry.key.system == paper.system), None)
    if ours is None:
        return f"{text})."
    how = f"{ours[0].key.profile} profile" + (", synthetic speech" if ours[0].key.audio == "synthetic" else "")
    return f"{text}; our run of it has {ours[1].value_text}, {how})."


def _elsewhere(lookup: Lookup, best: Entry) -> str:
    parts = []
    for subset in lookup.comparison.transfer:
        figure, ranked = lookup.figure(best, subset), lookup.best_first(subset)
        if figure and ranked:
            rival, theirs = ranked[0]
            place = f"{full_name(rival)} has {theirs.value_text}" if theirs.value > figure.value else "none has more"
            parts.append(f"{figure.value_text} on {_named(lookup, subset)}, where {place}")
    return f"It has {'; and '.join(parts)}." if parts else ""
