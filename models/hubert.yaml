description: HuBERT base (Hossain et al.)
extends: whisper-small
init_args:
  audio:
    init_args: {checkpoint: facebook/hubert-base-ls960}
