"""Each `paper` recipe at its real size on real clips. It downloads about 4 GB, so it runs only when asked for."""

import math
import os

import pytest

from speechtox.data.loading import load_task
from speechtox.engine.description import new_system
from speechtox.errors import UnavailableError
from speechtox.recipe import builtin_recipes, find_recipe
from speechtox.systems.base import Context

pytestmark = pytest.mark.skipif(not os.environ.get("SPEECHTOX_TEST_FULL_SIZE"), reason="set SPEECHTOX_TEST_FULL_SIZE=1")


@pytest.mark.parametrize(
    "name", [name for name in builtin_recipes() if "Neural" in str(find_recipe(name, "paper").system)]
)
def test_it_takes_optimiser_steps(name, shared):
    recipe, prefix = find_recipe(name, "paper", "te"), "system." * (name == "two-step")
    try:
        system = new_system(recipe.with_settings({f"{prefix}max_epochs": 1, f"{prefix}batch_size": 2}))
    except UnavailableError as error:
        pytest.skip(str(error))
    task = load_task("telugu", shared / "telugu")
    clips = task.rows(task.clips.query("seconds > 0").nsmallest(4, "seconds").index)
    system.fit(clips, clips[:2], Context(tuple(task.classes)))
    (epoch,) = system.history()
    assert epoch["steps"] == 2
    assert math.isfinite(epoch["dev_loss"])
