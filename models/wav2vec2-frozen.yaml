description: wav2vec 2.0 base, frozen (Ghosh et al.); under quick, that is the wav2vec2 row
extends: wav2vec2
only: paper
init_args:
  audio:
    init_args: {fine_tune: false}
  optimisation: {learning_rate: 1.0e-3, schedule: constant}
  batch_size: 64
  max_epochs: 100
  patience: 8
