description: Whisper-small's encoder (Hossain et al.)
class_path: speechtox.systems.neural.Neural
init_args:
  audio:
    class_path: speechtox.features.encoders.SpeechEncoder
    init_args:
      checkpoint: openai/whisper-small@973afd24965f72e36ca33b3055d56a652f456b4d
      output: mean
  network: {class_path: speechtox.networks.unimodal.MeanPool}
profiles:
  quick:
    init_args:
      audio:
        init_args: {statistics: 3}
      network:
        init_args: {dropout: 0.5, initial_scale: 0.1}
      optimisation: {learning_rate: 5.0e-4, weight_decay: 0.1, label_smoothing: 0.2, balance_classes: true}
      batch_size: 64
      average_epochs: 3
      min_steps: 80
  paper:  # Table 2
    init_args:
      audio:
        init_args: {fine_tune: true}
      optimisation: {learning_rate: 3.0e-5, weight_decay: 0.01, schedule: linear}
      max_epochs: 5
      patience: null
      batch_size: 4
      gradient_clip: 1.0
      mixed_precision: true
