description: Whisper's transcript into a text system (Ghosh et al.)
class_path: speechtox.systems.two_step.TwoStep
init_args:
  audio: {class_path: speechtox.features.transcriber.Transcriber}
profiles:
  quick:
    init_args:
      audio:
        init_args: {checkpoint: openai/whisper-tiny@169d4a4341b33bc18d8881c4b69c2e104e1cc0af}
      system:
        class_path: speechtox.systems.classical.Classical
        init_args:
          text:
            class_path: speechtox.features.vectors.Ngrams
            init_args: {characters: [2, 5], words: [1, 2]}
          estimator:
            class_path: sklearn.svm.LinearSVC
            init_args: {class_weight: balanced}
    tune: {system.estimator.C: [0.25, 1, 4]}
  paper:
    init_args:
      audio:
        init_args: {checkpoint: openai/whisper-small@973afd24965f72e36ca33b3055d56a652f456b4d}
      system:
        class_path: speechtox.systems.neural.Neural
        init_args:
          text:
            class_path: speechtox.features.encoders.TextEncoder
            init_args:
              checkpoint: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
              fine_tune: true
          network: {class_path: speechtox.networks.unimodal.MeanPool}
          optimisation: {learning_rate: 2.0e-5, warmup_steps: 50, schedule: linear}
          max_epochs: 5
          patience: null
          batch_size: 16
          gradient_clip: 1.0
          mixed_precision: true
