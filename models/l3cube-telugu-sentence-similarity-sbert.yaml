description: L3Cube's telugu-sentence-similarity-sbert (Hossain et al.)
extends: mbert
init_args:
  text:
    init_args: {checkpoint: l3cube-pune/telugu-sentence-similarity-sbert}
