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
      batch_size: 64
      optimisation: {weight_decay: 0.1}
    tune: {optimisation.learning_rate: [5.0e-4, 3.0e-3]}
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
