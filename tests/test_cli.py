from importlib.metadata import version

import pytest

from speechtox.recipe import builtin_recipes
from support.common import in_new_process


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["telgu"], "Did you mean 'telugu'"),
        (["demo", "--systems", "flagshp"], "Did you mean 'flagship'"),
        (["demo", "--systems", "ngram:estimator.D=1"], "Unknown setting 'estimator.D'"),
        (["demo", "--systems", "ngram:txt.words=null"], "Did you mean 'text'"),
        (["demo", "--profile", "papers"], "Did you mean 'paper'"),
        (["demo", "--evaluations", "tset"], "Did you mean 'test'"),
        (["demo", "--seeds", "0"], "at least 1"),
        (["telugu", "--data", "nowhere"], "not a folder"),
        (["hatemm"], "zenodo"),
    ],
)
def test_mistakes_are_named(arguments, message, cli):
    status, _, errors = cli("bench", *arguments)
    assert status == 1
    assert message in errors


def test_list_names_every_system_and_imports_no_heavy_library():
    done = in_new_process("list", env={"PYTHONPROFILEIMPORTTIME": "1", "PYTHONUTF8": "1"})
    assert all(f"  {name} " in done.stdout for name in builtin_recipes())
    assert not {"torch", "pandas", "sklearn"} & {line.split()[-1] for line in done.stderr.splitlines()}


def test_version():
    assert in_new_process("--version").stdout == f"speechtox {version('speechtox')}\n"
