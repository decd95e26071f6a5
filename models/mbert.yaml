description: Multilingual BERT (Hossain et al.)
class_path: speechtox.systems.neural.Neural
init_args:
  text:
    class_path: speechtox.features.encoders.TextEncoder
    init_args:
      checkpoint: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8
      output: mean
  network: {class_path: speechtox.networks.unimodal.MeanPool}
profiles:
  quick:
    init_args:
      text:
        init_args: {bands: 4, statistics: 2}
      network:
        init_args: {dropout: 0.5, initial_scale: 0.1}
      optimisation: {learning_rate: 2.0e-4, weight_decay: 0.1, label_smoothing: 0.2, balance_classes: true}
      batch_size: 64
      average_epochs: 3
      min_steps: 100
  paper:  # Table 2
    init_args:
      text:
        init_args: {fine_tune: true}
      optimisation: {learning_rate: 5.0e-5, weight_decay: 0.3, warmup_steps: 50, schedule: linear}
      max_epochs: 10
      patience: null
      batch_size: 16
      gradient_clip: 1.0
      mixed_precision: true
