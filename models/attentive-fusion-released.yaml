description: Attentive Fusion with the fusion layer of the released code (Mandal et al.)
extends: attentive-fusion
init_args:
  network:
    init_args: {fusion: released}
