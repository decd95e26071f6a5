description: Cross-modal attention, Whisper-small and LaBSE (after Hossain et al.)
extends: cross-modal-mbert
init_args:
  text:
    init_args: {checkpoint: sentence-transformers/LaBSE@836121a0533e5664b21c7aacc5d22951f2b8b25b}
