description: attentive-fusion-spm with pipeline 2 alone
extends: attentive-fusion-spm
init_args:
  network:
    init_args: {fusion: pipeline2}
