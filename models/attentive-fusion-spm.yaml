description: Full-size Attentive Fusion with a SentencePiece vocabulary learned from train, in place of IndicBART's
extends: attentive-fusion
only: paper
init_args:
  text:
    class_path: speechtox.features.tokens.LearnedTokens
    init_args: {vocabulary: 4000}
