description: Cross-modal attention, Whisper-small and Multilingual DistilBERT (Hossain et al.)
extends: cross-modal-mbert
init_args:
  text:
    init_args: {checkpoint: distilbert/distilbert-base-multilingual-cased}
