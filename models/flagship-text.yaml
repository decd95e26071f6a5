description: "Ours: a calibrated ridge over n-grams and frozen text encoders, with toxic-bert as a prior in English"
class_path: speechtox.systems.flagship.Flagship
init_args:
  memory: false
  balances: [0, 0.5, 1]
  pieces: true
  undisguise: true
  weights: {ngrams: 1, sentence: 1.5}
  text:
    ngrams:
      class_path: speechtox.features.vectors.Ngrams
      init_args: {characters: [2, 5], words: [1, 2]}
    sentence:
      class_path: speechtox.features.vectors.Pooled
      init_args:
        bands: 4
        statistics: 2
        source:
          class_path: speechtox.features.encoders.TextEncoder
          init_args:
            checkpoint: sentence-transformers/LaBSE@836121a0533e5664b21c7aacc5d22951f2b8b25b
            output: layers
    second: null  # another encoder gains nothing, except in English
languages:
  en:
    init_args:
      anchors: en
      prior:
        class_path: speechtox.features.classifiers.TextClassifier
        init_args:
          checkpoint: &toxic-bert unitary/toxic-bert@4d6c22e74ba2fdd26bc4f7238f50766b045a0d94
          harmful: [toxic, severe_toxic, obscene, threat, insult, identity_hate]
      text:
        sentence:
          init_args:
            source:
              init_args: {checkpoint: sentence-transformers/all-mpnet-base-v2@e8c3b32edf5434bc2275fc9bab85f82640a19130}
        second:
          class_path: speechtox.features.vectors.Pooled
          init_args:
            bands: 4
            statistics: 2
            source:
              class_path: speechtox.features.encoders.TextEncoder
              init_args: {checkpoint: *toxic-bert, output: layers}
