"""Our greedy decoding against transformers', with the real Whisper-tiny."""

import pytest
import torch
import transformers

from speechtox.data.audio import SAMPLE_RATE
from speechtox.data.audio.synthesis import synthesise
from speechtox.errors import InputError
from speechtox.features.decoding import greedy

WHISPER = "openai/whisper-tiny"
SENTENCES = {"Good morning.": "en", "The train to the city leaves at seven.": "en", "Buenos días, ¿cómo estás?": "es"}


@pytest.fixture(scope="module")
def whisper():
    requests = [
        {"text": text, "voice": voice, "rate": 150, "pitch": 50, "range": 50} for text, voice in SENTENCES.items()
    ]
    waves = [wave / 32768 for wave in synthesise(requests)]
    mel = transformers.AutoFeatureExtractor.from_pretrained(WHISPER)(
        waves, sampling_rate=SAMPLE_RATE, return_tensors="pt"
    )
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER).requires_grad_(False)
    return model, mel.input_features, model.get_encoder()(mel.input_features).last_hidden_state


@pytest.mark.parametrize("language", ["en", "te", None])
def test_the_tokens_are_those_of_generate(whisper, language):
    model, mel, states = whisper
    end, caps = model.generation_config.eos_token_id, [20, 4, 20]
    expected = model.generate(mel, language=language, task="transcribe", max_new_tokens=max(caps)).tolist()
    with torch.inference_mode():
        heard = greedy(model, states, language, caps)
    for row, wanted, cap in zip(heard, expected, caps, strict=True):
        assert [token for token in row if token != end] == [token for token in wanted[:cap] if token != end] != []


def test_an_unknown_language_is_named(whisper):
    model, _, states = whisper
    with pytest.raises(InputError, match=r"language code.*telugu"):
        greedy(model, states, "telugu", [5] * len(states))
