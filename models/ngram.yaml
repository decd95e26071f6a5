description: Character and word TF-IDF with a class-balanced linear SVM
class_path: speechtox.systems.classical.Classical
init_args:
  text:
    class_path: speechtox.features.vectors.Ngrams
    init_args: {characters: [2, 5], words: [1, 2]}
  estimator:
    class_path: sklearn.svm.LinearSVC
    init_args: {class_weight: balanced}
tune: {estimator.C: [0.25, 1, 4]}
