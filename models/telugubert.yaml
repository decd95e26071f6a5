description: TeluguBERT-3 (Hossain et al.)
extends: mbert
init_args:
  text:
    init_args: {checkpoint: kuppuluri/telugu_bertu}
