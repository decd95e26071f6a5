description: Multilingual DistilBERT (Hossain et al.)
extends: mbert
init_args:
  text:
    init_args: {checkpoint: distilbert/distilbert-base-multilingual-cased@45c032ab32cc946ad88a166f7cb282f58c753c2e}
