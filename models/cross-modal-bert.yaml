description: Cross-modal attention, Whisper-small and English BERT (Hossain et al.)
extends: cross-modal-mbert
init_args:
  text:
    init_args: {checkpoint: google-bert/bert-base-uncased}
