description: attentive-fusion-spm with the fusion layer of the released code
extends: attentive-fusion-spm
init_args:
  network:
    init_args: {fusion: released}
