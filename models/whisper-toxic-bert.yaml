description: Whisper-small's transcript into toxic-bert, with no training
language: en
class_path: speechtox.systems.two_step.TwoStep
init_args:
  audio:
    class_path: speechtox.features.transcriber.Transcriber
    init_args: {checkpoint: openai/whisper-small@973afd24965f72e36ca33b3055d56a652f456b4d}
  system:
    class_path: speechtox.systems.untrained.Untrained
    init_args:
      by_sentence: true
      text:
        class_path: speechtox.features.classifiers.TextClassifier
        init_args:
          checkpoint: unitary/toxic-bert@4d6c22e74ba2fdd26bc4f7238f50766b045a0d94
          harmful: [toxic, severe_toxic, obscene, threat, insult, identity_hate]
