description: Detoxify's English classifier with its own head, untrained here; what users would pick instead
language: en
class_path: speechtox.systems.untrained.Untrained
init_args:
  by_sentence: true  # among six harmless sentences, it would miss a rude one
  text:
    class_path: speechtox.features.classifiers.TextClassifier
    init_args:
      checkpoint: unitary/toxic-bert@4d6c22e74ba2fdd26bc4f7238f50766b045a0d94
      harmful: [toxic, severe_toxic, obscene, threat, insult, identity_hate]
