description: "Ours: a calibrated ridge over n-grams and two frozen text encoders"
class_path: speechtox.systems.flagship.Flagship
init_args:
  weights: {ngrams: 1, sentence: 1.5, second: 1}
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
          init_args: {checkpoint: sentence-transformers/LaBSE, output: layers}
    second:
      class_path: speechtox.features.vectors.Pooled
      init_args:
        bands: 4
        statistics: 2
        source:
          class_path: speechtox.features.encoders.TextEncoder
          init_args: {checkpoint: FacebookAI/xlm-roberta-base, output: layers}
languages:
  en:
    init_args:
      text:
        sentence: {init_args: {source: {init_args: {checkpoint: sentence-transformers/all-mpnet-base-v2}}}}
        second: {init_args: {source: {init_args: {checkpoint: unitary/toxic-bert}}}}
