description: Attentive Fusion with pipeline 2 alone (Mandal et al.)
extends: attentive-fusion
init_args:
  network:
    init_args: {fusion: pipeline2}
