description: Word TF-IDF with a random forest (Hossain et al.)
extends: svm
init_args:
  estimator:
    class_path: sklearn.ensemble.RandomForestClassifier
    init_args: {class_weight: balanced, n_estimators: 200}
tune: {estimator.C: null, estimator.min_samples_leaf: [2, 1]}
