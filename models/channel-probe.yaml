description: Logistic regression on the long-term spectrum, which holds no words
control: true
class_path: speechtox.systems.classical.Classical
init_args:
  audio:
    class_path: speechtox.features.vectors.Pooled
    init_args:
      source: {class_path: speechtox.features.spectral.Channel}
  estimator:
    class_path: sklearn.linear_model.LogisticRegression
    init_args: {class_weight: balanced, max_iter: 1000}
tune: {estimator.alpha: [1, 0.1, 0.01]}
