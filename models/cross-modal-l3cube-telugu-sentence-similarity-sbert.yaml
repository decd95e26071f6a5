description: Cross-modal attention, Whisper-small and L3Cube's telugu-sentence-similarity-sbert (Hossain et al.)
extends: cross-modal-mbert
init_args:
  text:
    init_args: {checkpoint: l3cube-pune/telugu-sentence-similarity-sbert}
