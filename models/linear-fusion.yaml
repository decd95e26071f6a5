description: A ridge over the frozen layers of multilingual BERT and Whisper-small; the bar for a fusion network
class_path: speechtox.systems.flagship.Flagship
init_args:
  memory: false
  audio_share: 0.5
  text:
    mbert:
      class_path: speechtox.features.vectors.Pooled
      init_args:
        bands: 4
        statistics: 2
        source:
          class_path: speechtox.features.encoders.TextEncoder
          init_args:
            checkpoint: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
            output: layers
  audio:
    class_path: speechtox.features.vectors.Pooled
    init_args:
      bands: 6
      statistics: 3
      source:
        class_path: speechtox.features.encoders.SpeechEncoder
        init_args:
          checkpoint: openai/whisper-small@973afd24965f72e36ca33b3055d56a652f456b4d
          output: layers
