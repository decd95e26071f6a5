"""Our greedy decoding against transformers', with the real Whisper-tiny."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import speechtox
from speechtox.data.audio import SAMPLE_RATE, decode
from speechtox.data.audio.recordings import Recordings
from speechtox.data.audio.samples import levelled
from speechtox.data.audio.synthesis import synthesise
from speechtox.data.text import sentence_key
from speechtox.errors import InputError
from speechtox.features import pretrained, whisper_encoder
from speechtox.features import transcriber as transcription
from speechtox.features.decoding import complete_prompt_settings, greedy, loops
from speechtox.features.encoders import Encoder, SpeechEncoder
from speechtox.features.transcriber import Transcriber
from speechtox.runtime import cache
from support.common import saved
from support.media import tone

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
@pytest.mark.slow
def test_the_tokens_are_those_of_generate(whisper, language):
    model, mel, states = whisper
    end, caps = model.generation_config.eos_token_id, [20, 4, 20]
    expected = model.generate(mel, language=language, task="transcribe", max_new_tokens=max(caps)).tolist()
    with torch.inference_mode():
        heard = greedy(model, states, language, caps)
    for row, wanted, cap in zip(heard, expected, caps, strict=True):
        assert [token for token in row if token != end] == [token for token in wanted[:cap] if token != end] != []


@pytest.mark.slow
def test_an_unknown_language_is_named(whisper):
    model, _, states = whisper
    with pytest.raises(InputError, match=r"language code.*telugu"):
        greedy(model, states, "telugu", [5] * len(states))


@pytest.mark.slow
def test_a_whisper_saved_without_its_generation_config_gets_the_same_prompt(whisper):
    model, _, states = whisper
    model.save_pretrained("tuned")
    Path("tuned/generation_config.json").unlink()
    tuned = transformers.WhisperForConditionalGeneration.from_pretrained("tuned")
    complete_prompt_settings(tuned, transformers.AutoTokenizer.from_pretrained(WHISPER))
    for name in ("is_multilingual", "lang_to_id", "no_timestamps_token_id"):
        assert getattr(tuned.generation_config, name) == getattr(model.generation_config, name)
    with torch.inference_mode():
        assert greedy(tuned, states, "es", [6] * 3)[2] == greedy(model, states, "es", [6] * 3)[2]


def transcribed(transcriber, *waves):
    with cache.bypassed():
        return transcriber.transcribe(pd.DataFrame([Recordings().remember(levelled(wave)) for wave in waves]))


def test_speech_that_outgrows_the_decoder_is_transcribed_in_parts(checkpoints, monkeypatch):
    """The stand-in hears 30 tokens a second, which Telugu reaches. 444 then hold under 15 s."""
    transcriber, caps_given = Transcriber(checkpoints["whisper"], "te", stand_ins=False, speech_only=False), []
    letter = pretrained.tokenizer(transcriber.source).convert_tokens_to_ids("a")
    lengths, pad = [], whisper_encoder.padded

    def hearing(model, _states, _language, caps, _bias):
        caps_given.extend(caps)
        spoken = [
            [letter] * round(30 * lengths.pop(0) / SAMPLE_RATE) + [model.generation_config.eos_token_id] for _ in caps
        ]
        return [tokens[:cap] for tokens, cap in zip(spoken, caps, strict=True)]

    monkeypatch.setattr(
        whisper_encoder, "padded", lambda window, full: lengths.append(len(window)) or pad(window, full)
    )
    monkeypatch.setattr(transcription, "greedy", hearing)
    texts = transcribed(transcriber, tone(300, 29), tone(300, 4))
    assert [text.count("a") for text in texts] == pytest.approx([29 * 30, 4 * 30], abs=2)
    assert max(caps_given) == 444


def test_a_clip_that_loops_with_stand_ins_gets_the_full_padding(checkpoints, monkeypatch):
    transcriber, positions = Transcriber(checkpoints["whisper"], "en", speech_only=False), []
    a, b = pretrained.tokenizer(transcriber.source).convert_tokens_to_ids(["a", "b"])

    def hearing(model, states, _language, caps, bias):
        positions.append(states.shape[1])
        return [[b, model.generation_config.eos_token_id] if bias is None else [a] * 16 for _ in caps]

    monkeypatch.setattr(transcription, "greedy", hearing)
    assert (transcribed(transcriber, tone(300, 2)), positions) == (["b"], [100 + 96, 1500])
    assert [loops(tokens) for tokens in ([1, 2] * 8, [1, 2] * 7, [9, *range(10)] * 3, [*range(50)] * 2)] == [1, 0, 1, 0]


def test_a_long_clips_transcript_is_that_of_its_segments(checkpoints, cold_cache, monkeypatch):
    def lengths(_, windows):
        return [str(len(window.samples) // SAMPLE_RATE) for window in windows]

    monkeypatch.setattr(Transcriber, "_decode", lengths)
    recordings, transcriber = Recordings(), Transcriber(checkpoints["whisper"], "en", speech_only=False)
    segments = [recordings.remember(levelled(tone(300, seconds))) for seconds in (3, 1, 2)]
    clips = pd.DataFrame([recordings.joined(segments), {"recording": "", "seconds": 0.0}, segments[1]])
    assert transcriber.transcribe(clips) == ["3 1 2", "", "1"]
    monkeypatch.delattr(Transcriber, "_decode")
    assert transcriber.transcribe(clips[:1]) == ["3 1 2"]


def test_one_pass_serves_the_transcript_and_the_audio_view(checkpoints, monkeypatch):
    transcriber = Transcriber(checkpoints["whisper"], "en", speech_only=False)
    served, alone = (SpeechEncoder(checkpoints["whisper"], "layers") for _ in range(2))
    transcriber.also_serve([served])
    waves, features = [levelled(tone(300, seconds)) for seconds in (2, 31)], []
    for encoder in (alone, served):
        with cache.bypassed():
            clips = pd.DataFrame([Recordings().remember(wave) for wave in waves])
            if encoder is served:
                transcriber.transcribe(clips)
                monkeypatch.delattr(Encoder, "compute")
            features.append(np.stack(list(encoder.features(clips))))
    assert (features[0] == features[1]).all()


@pytest.mark.slow
def test_stand_ins_keep_the_word_error_rate_on_real_speech(shared):
    from torchmetrics.functional.text import word_error_rate

    table = pd.read_csv(shared / "speechocean762/clips.csv")[:16]
    waves = [decode(str(shared / "speechocean762" / file)) for file in table.audio]
    rates = []
    for stand_ins in (True, False):
        heard = transcribed(Transcriber("openai/whisper-small", "en", stand_ins), *waves)
        rates.append(float(word_error_rate(list(map(sentence_key, heard)), list(map(sentence_key, table.transcript)))))
    assert rates[0] < min(rates[1] + 0.03, 0.4)


@pytest.mark.parametrize(
    ("heard", "refused"), [("nenu vastanu", True), ("नेनु वस्तानु", True), ("నేను వస్తాను ok", False), ("...", False)]
)
def test_two_step_with_a_recogniser_that_writes_another_script_says_so(rows, checkpoints, monkeypatch, heard, refused):
    monkeypatch.setattr(Transcriber, "transcribe", lambda _, clips: [heard] * len(clips))
    rows["transcript"] = [f"నేను రేపు వస్తాను అని చెప్పాను TV {number}" for number in range(len(rows))]
    table = speechtox.bench(saved(rows), systems=f"two-step:audio.checkpoint={checkpoints['whisper']}")
    assert table.status.str.contains("cannot write this language: 0%").all() == refused
    assert table.value.isna().all() == refused
