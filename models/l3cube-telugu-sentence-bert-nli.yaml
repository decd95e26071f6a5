description: L3Cube's telugu-sentence-bert-nli (Hossain et al.)
extends: mbert
init_args:
  text:
    init_args: {checkpoint: l3cube-pune/telugu-sentence-bert-nli}
