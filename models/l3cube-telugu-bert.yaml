description: L3Cube's telugu-bert (Hossain et al.)
extends: mbert
init_args:
  text:
    init_args: {checkpoint: l3cube-pune/telugu-bert}
