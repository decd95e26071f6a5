description: Cross-modal attention, Whisper-small and HS-BERT (Hossain et al.)
extends: cross-modal-mbert
init_args:
  text:
    init_args: {checkpoint: Hate-speech-CNERG/indic-abusive-allInOne-MuRIL}
