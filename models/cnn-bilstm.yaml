description: The CNN followed by an LSTM in each direction (Hossain et al.)
extends: cnn
init_args:
  network:
    init_args: {lstm: both}
