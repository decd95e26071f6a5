description: The CNN followed by an LSTM (Hossain et al.)
extends: cnn
init_args:
  network:
    init_args: {lstm: forward}
