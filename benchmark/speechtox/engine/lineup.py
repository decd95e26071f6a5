"""The systems of a bench, found and checked before any of them trains."""

from collections.abc import Sequence

from speechtox.engine.description import Description, describe
from speechtox.engine.run import crash_status
from speechtox.errors import InputError, UnavailableError, unknown
from speechtox.recipe import Recipe, builtin_recipes, find_recipe
from speechtox.results.folder import Results


def find_recipes(names: Sequence[str], profile: str, language: str | None, problems: list[str]) -> list[Recipe]:
    """Mistakes are added to `problems`."""
    found: list[Recipe] = []
    for name in names:
        try:
            if name == "all":
                every = (find_recipe(each, profile, language) for each in builtin_recipes())
                found += [recipe for recipe in every if recipe.only in (None, profile)]
            else:
                found.append(find_recipe(name, profile, language))
        except InputError as error:
            if str(error) not in problems:
                problems.append(str(error))
    by_name: dict[str, Recipe] = {}
    for recipe in found:
        if by_name.setdefault(recipe.name, recipe) != recipe:
            problems.append(f"Two different recipes are named {recipe.name}. Rename one file.")
    return list(by_name.values())


def describe_all(recipes: list[Recipe], problems: list[str]) -> dict[str, Description]:
    """Every system is built now, so that a mistake in the last recipe does not wait for the others to train."""
    descriptions = {}
    for recipe in recipes:
        try:
            descriptions[recipe.name] = describe(recipe)
        except UnavailableError as error:
            descriptions[recipe.name] = Description.of_failure(str(error))
        except InputError as error:
            problems.append(str(error))
        except Exception as error:  # a user's constructor may raise anything, and the other systems should still run
            descriptions[recipe.name] = Description.of_failure(crash_status(error))
    return descriptions


def unknown_rivals(recipes: list[Recipe], results: Results) -> list[str]:
    known = {*builtin_recipes(), *(recipe.name for recipe in recipes)}
    wanted = {recipe.compare_with: recipe.name for recipe in recipes if recipe.compare_with}
    if wanted.keys() - known and results.task_file.exists():
        known |= {record.system for record in results.records()}
    return [
        f"{name}: {unknown('system under `compare_with`:', rival, known)} Your own must be in this bench or its folder."
        for rival, name in wanted.items()
        if rival not in known
    ]
