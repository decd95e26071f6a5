description: The audio-prefix network, Whisper-small and TeluguBERT-3 (the notebook of Hossain et al.)
extends: audio-prefix-mbert
init_args:
  text:
    init_args: {checkpoint: kuppuluri/telugu_bertu}
