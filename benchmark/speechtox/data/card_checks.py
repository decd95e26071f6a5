"""Whether a card fits its data. Whatever it names must be there, or it would drop out of the table unseen."""

from speechtox.data import labels, splits
from speechtox.data.card import Evaluation
from speechtox.data.task import Task
from speechtox.errors import InputError, some, unknown

INTERNAL_COLUMNS = ("origin", "sentence", "recording", "silent", "damaged", "place", "cluster", "target")


def card_problems(task: Task, unused_columns: list[str]) -> list[str]:
    card, problems = task.card, []
    columns = [column for column in task.clips if column not in INTERNAL_COLUMNS]
    missing = [column for column in card.named_columns if column not in columns]
    problems += [str(unknown("column", column, [*columns, *unused_columns])) for column in missing]
    for name, evaluation in card.evaluations.items():
        if not {*evaluation.where, evaluation.labels}.intersection(missing):
            problems += _evaluation_problems(task, name, evaluation)
    if task.harmless is None:
        rates = [name for name, each in card.evaluations.items() if each.metric == "false_positive_rate"]
        needy = [f"the false-positive rate of {name}" for name in rates]
        needy += [
            f"the binary evaluation {name}" for name, each in card.evaluations.items() if each.protocol == "binary"
        ]
        if card.harm_within:
            needy.append("`harm_within`")
        if needy:
            problems.append(f"{needy[0]} needs a harmless class. Add `harmless`, with one of: {some(task.classes)}.")
    problems += [
        str(unknown("class under `class_titles`:", name, task.classes))
        for name in card.class_titles
        if name not in task.classes
    ]
    if not problems:
        known = card.evaluations or task.evaluations
        strangers = dict.fromkeys(row.evaluation for row in card.published if row.evaluation not in known)
        problems += [str(unknown("evaluation under `published`:", name, known)) for name in strangers]
        if card.stands_for_task and card.stands_for_task not in known:
            problems.append(str(unknown("evaluation under `stands_for_task`:", card.stands_for_task, known)))
    if not problems and not task.evaluations:
        problems.append("No evaluation has any clips. Add labelled dev or test rows.")
    return [f"{card.path or card.name}: {problem}" for problem in problems]


def _evaluation_problems(task: Task, name: str, evaluation: Evaluation) -> list[str]:
    clips = task.members(evaluation)
    answers = clips[evaluation.labels].astype(str).fillna("")
    strange = ~labels.canonical(answers, task.classes).isin([*task.classes, ""])
    if strange.any() and evaluation.labels != "label":  # a wrong label is reported with its row
        return [
            f"the evaluation {name} has answers in `{evaluation.labels}` that are no class: "
            f"{some(map(repr, answers[strange].unique()))}, first at {clips.origin[strange].iloc[0]}. "
            f"Use one of: {some(task.classes)}."
        ]
    if evaluation.optional:
        return []
    try:
        for column, values in evaluation.where.items():
            labels.matching(task.clips, column, values, f"the evaluation {name}")
    except InputError as error:
        return [str(error)]
    if (answers == "").all():
        return [
            f"the evaluation {name} matches no clip that has an answer and that its protocol, {evaluation.protocol}, "
            "predicts. Correct it, or mark it `optional: true`."
        ]
    return []


def size_problems(task: Task) -> list[str]:
    if len(task.classes) < 2:
        found = some(task.classes) or "none"
        return [f"{task.card.table or task.card.name}: a task needs 2 training classes or more, and has: {found}."]
    if task.is_test_only:
        return []
    train = task.clips[task.clips.split == "train"]
    protocols = [each.protocol for each in (task.card.evaluations or task.evaluations).values()]
    needed = splits.FOLDS if any(protocol.startswith("cv-") for protocol in protocols) else 2
    ungroup = " To ignore the groups, give a card `columns: {group: null}`." if (train.group != "").any() else ""
    problems = []
    for name in task.classes:
        members = train[train.label == name]
        count = members.cluster.nunique()
        if count < needed:
            problems.append(
                f"{members.origin.iloc[0] if count else task.card.name}: the class {name!r} has {count} independent "
                f"training clips and needs {needed} (clips that share a group or speaker, a sentence or a recording "
                f"count as one). Add clips, or merge it into another class.{ungroup}"
            )
    return problems


def evaluation_notes(task: Task) -> list[str]:
    """Clips and classes that an evaluation goes without."""
    notes = []
    for name, evaluation in task.evaluations.items():
        key = task.answer_key(evaluation)
        unanswered = len(task.members(evaluation)) - len(key.rows)
        absent = [label for target, label in enumerate(task.classes) if target not in key.targets]
        if unanswered:
            notes.append(f"{name} leaves out {unanswered} clips that have no answer.")
        if absent and evaluation.metric != "false_positive_rate":
            notes.append(f"{name} has no clip of the class {some(map(repr, absent))}.")
    return notes
