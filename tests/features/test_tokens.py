import shutil

import pandas as pd
import pytest
import transformers as hf

import speechtox
from speechtox.features.tokens import LearnedTokens, Tokens
from speechtox.recipe import find_recipe
from support.common import saved

TELUGU = "హిందువులు కులంలో"


@pytest.mark.parametrize("name", ["bert", "albert"])
def test_tokenizers_keep_telugu_vowel_signs(checkpoints, name):
    tokens = Tokens(checkpoints[name])
    assert tokens.tokenizer.decode(tokens.features(pd.DataFrame({"text": [TELUGU]})).read(0)[1:-1]) == TELUGU


def test_the_indicbart_recipe_keeps_case_and_marks_both_ends(checkpoints):
    options = find_recipe("attentive-fusion", "paper").system["init_args"]["text"]["init_args"]
    tokens = Tokens(**options | {"checkpoint": checkpoints["albert"]})
    numbers = tokens.features(pd.DataFrame({"text": ["Hi"]})).read(0).tolist()
    assert tokens.tokenizer.convert_ids_to_tokens(numbers) == ["<s>", "▁", "H", "i", "</s>"]


def test_the_learned_vocabulary_keeps_telugu_vowel_signs():
    tokens, clips = LearnedTokens(), pd.DataFrame({"text": [TELUGU]})
    tokens.fit(clips)
    assert tokens._processor.decode(tokens.features(clips).read(0).tolist()) == TELUGU


def pieces(tokens, text):
    return tokens.tokenizer.convert_ids_to_tokens(tokens.features(pd.DataFrame({"text": [text]})).read(0).tolist())


def test_an_uncased_tokenizer_drops_only_the_accents_that_it_lacks(checkpoints):
    tokens = Tokens(checkpoints["bert"])
    assert pieces(tokens, f"CAFÉ naïve {TELUGU}") == pieces(tokens, f"cafe naive {TELUGU}")
    assert "[UNK]" in pieces(Tokens(checkpoints["bert"], fold_accents=False), "café")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"])
def test_real_tokenizers_read_accents_as_they_were_trained_to(name):
    text = "Café society: a naïve résumé from São Paulo, 안녕"
    assert pieces(Tokens(name), text)[1:-1] == hf.AutoTokenizer.from_pretrained(name).tokenize(text)


def test_the_indicbart_recipe_writes_telugu_in_devanagari():
    hf.AlbertTokenizer(
        vocab=[
            (piece, -1.0)
            for piece in ["<pad>", "<unk>", "[CLS]", "[SEP]", "<s>", "</s>", "▁", *map(chr, range(0x900, 0x970))]
        ]
    ).save_pretrained("indic")
    hf.AlbertConfig().save_pretrained("indic")
    options = find_recipe("attentive-fusion", "paper").system["init_args"]["text"]["init_args"]
    assert "".join(pieces(Tokens(**options | {"checkpoint": "indic"}), TELUGU)) == "<s>▁हिंदुवुलु▁कुलंलो</s>"


def test_a_tokenizer_that_knows_little_or_has_no_files_is_a_row_that_says_so(texts, checkpoints):
    shutil.copytree(checkpoints["bert"], "bare", ignore=shutil.ignore_patterns("token*", "vocab*"))
    systems = [f"mbert:text.checkpoint={folder}" for folder in ("bare", checkpoints["bert"])]
    table = speechtox.bench(saved(texts.assign(transcript="какая ужасная шляпа " + texts.id)), systems=systems)
    assert table.value.isna().all()
    assert "bare has no tokenizer files" in " ".join(table.status)
    assert "knows only 0% of these transcripts" in " ".join(table.status)
