import pytest

from speechtox.results.folder import Results
from speechtox.speed import paths, scale

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", ["whisper", "text", "finetune_step"])
def test_both_sides_of_a_speed_path_run(path, checkpoints, tmp_path):
    setting = paths.Setting(None, tmp_path, checkpoints["whisper"], checkpoints["bert"])
    for side in ("ours", "usual"):
        seconds, measured = getattr(paths, f"{path}_{side}")(setting)
        assert seconds > 0
        assert "clips" in measured


def test_the_scale_path_runs_its_three_systems_on_every_clip(checkpoints, tmp_path):
    scale.bench_of(120, paths.Setting(None, tmp_path), checkpoints["bert"], checkpoints["whisper"])
    records = Results(tmp_path / "scale" / "generated120").records()
    assert [record.fits[0].train_clips + len(record.fits[0].ids) for record in records] == [120] * 3
