description: wav2vec 2.0 base up to layer 9 (Ghosh et al.)
extends: wav2vec2
init_args:
  audio:
    init_args: {depth: 9}
