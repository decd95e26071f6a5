"""One task's share of a bench: all that was asked for, checked, and the runs that follow from it."""

from dataclasses import dataclass
from pathlib import Path

from speechtox.data.card import Card
from speechtox.data.task import Task
from speechtox.data.transfer import PREFIX, Target
from speechtox.engine import lineup, questions
from speechtox.engine.description import Description
from speechtox.engine.run import Run
from speechtox.engine.transcripts import transcribed_task
from speechtox.errors import InputError
from speechtox.recipe import Recipe
from speechtox.results.folder import Results


@dataclass(frozen=True)
class Options:
    """As `bench` was given them. An empty list leaves the choice to the card."""

    systems: list[str]
    profile: str
    seeds: range
    evaluations: list[str]
    transfer: list[str] | None  # None: the card's
    conditions: list[str]
    condition_clips: int | None
    rerun: bool


@dataclass
class Plan:
    task: Task
    results: Results
    recipes: list[Recipe]
    descriptions: dict[str, Description]
    targets: list[Target]
    options: Options
    notes: list[str]

    @property
    def evaluations(self) -> list[str]:
        """The task's own, of those that were asked for."""
        return [name for name in self.options.evaluations if name in self.task.evaluations]

    @property
    def protocols(self) -> list[str]:
        chosen = [self.task.evaluations[name].protocol for name in self.evaluations]
        if any(target.name in self.options.evaluations for target in self.targets):
            chosen.append("official")
        return list(dict.fromkeys(chosen)) or self.task.protocols

    def runs(self, recipes: list[Recipe], heard: Task) -> list[Run]:
        """`heard` is the task with the recordings that these systems get."""
        options, runs = self.options, []
        under = self.evaluations or [self.task.main_evaluation]
        asked = questions.under_conditions(heard, options.conditions, under, options.condition_clips)
        asked += [questions.about_target(target) for target in self.targets]
        for recipe in recipes:
            description = self.descriptions[recipe.name]
            as_met = heard if description.listens else self.task
            needs_audio = description.listens and not recipe.audio_optional
            suited = [question for question in asked if question.suits(description, needs_audio)]
            for seed in options.seeds if description.trains or description.failure else [0]:
                run = Run(as_met, recipe, description, seed, self.protocols, self.results, self.task.fingerprint)
                run.rerun, run.questions = options.rerun, suited
                runs.append(run)
        return runs


def plan(
    card: Card, data: str | Path | None, others: str | Path | None, out: Path, options: Options, problems: list[str]
) -> Plan | None:
    """`others` is where to look for the targets' folders. Mistakes are added to `problems`."""
    results = Results(out / card.name)
    results.require_ours([Path(card.table)])
    recipes = lineup.find_recipes(options.systems or card.line_up, options.profile, card.language, problems)
    descriptions = lineup.describe_all(recipes, problems)
    problems += lineup.unknown_rivals(recipes, results)
    try:
        task = transcribed_task(card, data)
    except InputError as error:
        problems.append(str(error))
        return None
    notes = list(task.notes)
    targets: dict[str, Target] = {}
    usual = [name for name in card.transfer if not options.evaluations or PREFIX + name in options.evaluations]
    for name in usual if options.transfer is None else options.transfer:
        if name in (card.name, str(card.path)):
            continue
        try:
            target = questions.load_target(task, name, others)
        except InputError as error:
            if options.transfer is None:  # nobody asked for it, so the bench goes on
                notes.append(f"No transfer to {name}. {error}")
            else:
                problems.append(str(error))
            continue
        if targets.setdefault(target.name, target) is not target:
            problems.append(f"Two targets are named {target.task.card.name}. Rename one.")
    return Plan(task, results, recipes, descriptions, list(targets.values()), options, notes)
