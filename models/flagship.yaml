description: "Ours: flagship-text plus Whisper-small's layers; a clip without a recording gets the text head"
extends: flagship-text
audio_optional: true
compare_with: flagship-text
init_args:
  trim: true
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
