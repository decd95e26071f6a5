description: Multilingual DistilBERT (Hossain et al.)
extends: mbert
init_args:
  text:
    init_args: {checkpoint: distilbert/distilbert-base-multilingual-cased}
