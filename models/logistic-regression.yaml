description: Word TF-IDF with logistic regression (Hossain et al.)
extends: svm
init_args:
  estimator:
    class_path: sklearn.linear_model.LogisticRegression
    init_args: {class_weight: balanced, max_iter: 1000}
tune: {estimator.C: null, estimator.alpha: [1, 0.1, 0.01]}
