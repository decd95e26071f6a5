description: An LSTM over MFCCs (Hossain et al.)
extends: cnn
init_args:
  text: null
  audio: {class_path: speechtox.features.spectral.Mfcc}
  network:
    init_args: {kernel: null, lstm: forward}
profiles:
  quick:
    init_args:
      audio:
        init_args: {stride: 4}
