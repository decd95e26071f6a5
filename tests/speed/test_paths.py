import pytest

from speechtox.results.folder import Results
from speechtox.speed import paths, scale

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("side", "sample"),
    [
        ("whisper_ours", "16 clips"),
        ("text_ours", "distinct transcripts"),
        ("transcription_ours", "word error rate"),
        ("finetune_step_ours", "4 clips"),
        ("finetune_step_usual", "4 clips"),
    ],
)
def test_a_side_of_a_speed_path_runs(side, sample, checkpoints, tmp_path):
    seconds, measured = getattr(paths, side)(paths.Setting(None, tmp_path, checkpoints["whisper"], checkpoints["bert"]))
    assert seconds > 0
    assert sample in measured


def test_the_scale_path_runs_its_three_systems_on_every_clip(checkpoints, tmp_path):
    scale.bench_of(120, paths.Setting(None, tmp_path), checkpoints["bert"], checkpoints["whisper"])
    records = Results(tmp_path / "scale" / "generated120").records()
    assert [record.fits[0].train_clips + len(record.fits[0].ids) for record in records] == [120] * 3
