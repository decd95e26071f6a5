description: flagship-text with no encoder that saw outside toxicity labels; differs for English only
extends: flagship-text
languages:
  en:
    init_args:
      text:
        second:
          init_args:
            source:
              init_args: {checkpoint: FacebookAI/roberta-base@e2da8e2f811d1448a5b465c236feacd80ffbac7b}
