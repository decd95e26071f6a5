description: Cross-modal attention, Whisper-small and TeluguBERT-3 (Hossain et al.)
extends: cross-modal-mbert
init_args:
  text:
    init_args: {checkpoint: kuppuluri/telugu_bertu}
