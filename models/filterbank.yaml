description: A convolution and a two-way LSTM over filter banks (Ghosh et al.)
extends: mfcc-lstm
init_args:
  audio: {class_path: speechtox.features.spectral.FilterBank}
  network:
    init_args: {kernel: 5, lstm: both}
profiles:
  quick:
    init_args:
      audio:
        init_args: {stride: 4}
    tune: {optimisation.learning_rate: [1.0e-3, 4.0e-3]}
