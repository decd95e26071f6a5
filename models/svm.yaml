description: Word TF-IDF with a linear SVM (Hossain et al.)
extends: ngram
init_args:
  text:
    init_args: {characters: null, words: [1, 1]}
