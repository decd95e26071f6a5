description: Attentive Fusion (Mandal et al.)
class_path: speechtox.systems.neural.Neural
init_args:
  audio: {class_path: speechtox.features.spectral.LogMel}
  network: {class_path: speechtox.networks.attentive_fusion.AttentiveFusion}
  optimisation: {betas: [0.9, 0.98], epsilon: 1.0e-6, weight_decay: 0.1}
  batch_size: 32
  gradient_clip: 1.0
profiles:
  quick:
    init_args:
      audio:
        init_args: {stride: 32}
      text:
        class_path: speechtox.features.tokens.LearnedTokens
        init_args: {vocabulary: 1000}
      network:
        init_args: {width: 32, filters: [64, 32], layers: 1, heads: 2, feedforward: 64, dropout: 0.1,
                    attention_dropout: 0.0, word_dropout: 0.4, readout: 16}
      optimisation: {learning_rate: 3.0e-3, warmup_steps: 20, label_smoothing: 0.1, balance_classes: true}
      average_epochs: 3.5
      patience: 6
      min_steps: 300
    languages:
      en:  # chosen on DeToxy's dev split, and the above on Telugu folds
        init_args:
          text:
            init_args: {vocabulary: 4000}
          network:
            init_args: {word_dropout: 0.0}
          optimisation: {balance_classes: false}
          average_epochs: 1.5
  paper:
    init_args:
      text:
        class_path: speechtox.features.tokens.Tokens
        init_args: {checkpoint: ai4bharat/IndicBART, markers: ["<s>", "</s>"], keep_case: true, script: devanagari}
      optimisation: {schedule: capped, learning_rate: 4.0e-4, warmup_steps: 2048}
      max_epochs: 200
      micro_batch_size: 16
      min_steps: 600
      mixed_precision: true
    languages:
      en:  # with 32, training on DeToxy collapses as the rate reaches its cap
        init_args: {batch_size: 128}
