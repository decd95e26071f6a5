description: attentive-fusion-spm with concatenation in place of the fusion layer
extends: attentive-fusion-spm
init_args:
  network:
    init_args: {fusion: concat}
