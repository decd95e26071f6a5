description: Cross-modal attention, Whisper-small and English BERT (Hossain et al.)
extends: cross-modal-mbert
init_args:
  text:
    init_args: {checkpoint: google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594}
