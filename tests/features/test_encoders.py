import pytest
import torch
import transformers as hf

from speechtox.data.audio import decode
from speechtox.features.encoders import SpeechEncoder, TextEncoder
from speechtox.features.inference import for_inference
from speechtox.runtime.hardware import device, precision
from support.common import ROOT


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_whisper_on_30_seconds_equals_stock_transformers(checkpoints):
    samples = torch.randn(480_000) * 0.1
    mel = hf.WhisperFeatureExtractor()(samples.numpy(), sampling_rate=16_000, return_tensors="pt").input_features
    stock = hf.WhisperModel.from_pretrained(checkpoints["whisper"]).encoder(mel, output_hidden_states=True)
    backbone = SpeechEncoder(checkpoints["whisper"]).backbone(torch.float32).eval()
    ours = backbone.states([torch.randn(5000), samples], every_layer=True)[1]
    assert torch.allclose(ours, torch.cat(stock.hidden_states), atol=1e-3)
    fast = for_inference(backbone, precision()).states([samples.to(device())], every_layer=True)[0]
    assert torch.cosine_similarity(fast.float().cpu(), ours, dim=-1).min() > 0.99


@pytest.mark.parametrize("seconds", [2, 9, 29])
@pytest.mark.slow
def test_stand_ins_bring_real_whisper_close_to_its_padded_self(seconds):
    clips = sorted((ROOT / "datasets/demo/audio").iterdir())[:30]
    samples = torch.cat([torch.from_numpy(decode(str(clip))) for clip in clips])[: seconds * 16_000] / 32768

    @torch.inference_mode()
    def frames(samples, **options):
        backbone = SpeechEncoder("openai/whisper-base", **options).backbone(torch.float32).eval()
        return backbone.states([samples], every_layer=False)[0][0, : seconds * 50]

    padded = frames(torch.nn.functional.pad(samples, (0, 480_000 - len(samples))))
    with_stand_ins, without = ((frames(samples, fine_tune=tuned) - padded).norm() for tuned in (False, True))
    assert with_stand_ins < without / 2


@pytest.mark.parametrize("name", ["whisper", "wav2vec2"])
def test_audio_runs_on_real_frames_and_long_clips_are_not_cut(checkpoints, name):
    backbone = SpeechEncoder(checkpoints[name], depth=1).backbone(torch.float32).eval()
    short, long = backbone.states([torch.randn(32_000), torch.randn(16_000 * 47)], every_layer=True)
    assert short.shape[:2] == (2, pytest.approx(100, abs=2))
    assert long.shape[1] == pytest.approx(47 * 50, abs=4)


def test_a_long_transcript_is_not_cut(checkpoints):
    backbone = TextEncoder(checkpoints["bert"]).backbone(torch.float32)
    assert backbone.training
    assert backbone.states([torch.randint(5, 50, (1300,))], every_layer=False)[0].shape[1] == 1300 + 2 * 2
