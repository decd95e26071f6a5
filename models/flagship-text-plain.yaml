description: flagship-text with nothing that saw outside toxicity labels; differs for English only
extends: flagship-text
languages:
  en:
    init_args:
      anchors: null
      prior: null
      text: {second: null}
