description: flagship-text with no encoder that saw outside toxicity labels; differs for English only
extends: flagship-text
languages:
  en:
    init_args:
      text:
        second: {init_args: {source: {init_args: {checkpoint: FacebookAI/roberta-base}}}}
