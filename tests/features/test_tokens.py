import pandas as pd
import pytest

from speechtox.features.tokens import LearnedTokens, Tokens
from speechtox.recipe import find_recipe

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
