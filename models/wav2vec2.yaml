description: wav2vec 2.0 base (both papers)
extends: whisper-small
init_args:
  audio:
    init_args: {checkpoint: facebook/wav2vec2-base-960h@22aad52d435eb6dbaf354bdad9b0da84ce7d6156}
