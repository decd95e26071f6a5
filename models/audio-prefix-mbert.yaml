description: The audio-prefix network, Whisper-small and multilingual BERT (after the notebook of Hossain et al.)
extends: cross-modal-mbert
init_args:
  text:
    class_path: speechtox.features.tokens.Tokens
    init_args: {checkpoint: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8}
  network: {class_path: speechtox.networks.audio_prefix.AudioPrefix}
profiles:
  quick:
    init_args:
      network:  # cached frames are eight of Whisper's, so the kernel and stride are an eighth
        init_args: {kernel: 6, stride: 3, width: 32, heads: 2, table_rows: 1024, depth: 1, fine_tune: false}
      mixed_precision: true
