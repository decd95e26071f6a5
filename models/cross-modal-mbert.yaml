description: Cross-modal attention, Whisper-small and multilingual BERT (after Hossain et al.)
class_path: speechtox.systems.neural.Neural
init_args:
  audio:
    class_path: speechtox.features.encoders.SpeechEncoder
    init_args: {checkpoint: openai/whisper-small@973afd24965f72e36ca33b3055d56a652f456b4d}
  text:
    class_path: speechtox.features.encoders.TextEncoder
    init_args: {checkpoint: google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8}
  network: {class_path: speechtox.networks.cross_modal.CrossModal}
profiles:
  quick:
    init_args:
      text:
        init_args: {output: blended}
      network:
        init_args: {narrow_to: 32, width: 32, heads: 2, dropout: 0.0, input_dropout: 0.5, initial_scale: 0.1, temperature: 10}
      optimisation: {learning_rate: 2.0e-3, weight_decay: 0.1, label_smoothing: 0.2, balance_classes: true}
      average_epochs: 3.5
      patience: 6
      min_steps: 220
  paper:  # Table 2; the batch size and clipping are those of the authors' notebook
    init_args:
      audio:
        init_args: {fine_tune: true}
      text:
        init_args: {fine_tune: true}
      optimisation: {learning_rate: 1.0e-5, weight_decay: 0.0}
      max_epochs: 10
      patience: null
      batch_size: 4
      gradient_clip: 1.0
      mixed_precision: true
