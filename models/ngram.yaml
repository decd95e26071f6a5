description: Character TF-IDF, and word TF-IDF for English, with a class-balanced linear SVM
class_path: speechtox.systems.classical.Classical
init_args:
  text:
    class_path: speechtox.features.vectors.Ngrams
    init_args: {characters: [2, 5]}
  estimator:
    class_path: sklearn.svm.LinearSVC
    init_args: {class_weight: balanced}
tune: {estimator.C: [0.1, 0.3, 1, 3]}
languages:
  en:  # in agglutinative languages whole words rarely repeat
    init_args:
      text:
        init_args: {words: [1, 2]}
