description: Attentive Fusion with concatenation in place of the fusion layer (Mandal et al.)
extends: attentive-fusion
init_args:
  network:
    init_args: {fusion: concat}
