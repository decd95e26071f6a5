description: A convolution over learned subword embeddings (Hossain et al.)
class_path: speechtox.systems.neural.Neural
init_args:
  text: {class_path: speechtox.features.tokens.LearnedTokens}
  network:
    class_path: speechtox.networks.unimodal.Recurrent
    init_args: {width: 128, kernel: 5}
  min_steps: 200
tune: {optimisation.learning_rate: [1.0e-3, 4.0e-3]}
profiles:
  quick:
    init_args:
      network:
        init_args: {width: 64}
      optimisation: {label_smoothing: 0.2, balance_classes: true}
      average_epochs: 3
    tune: {optimisation.learning_rate: [3.0e-3, 1.0e-2]}
