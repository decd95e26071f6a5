title: "DravidianLangTech 2025: hate speech in Telugu"
reader:
  class_path: speechtox.data.readers.dravidian.Dravidian
  init_args:
    prefix: TE
    test_keys: {label: RGPCN, published_label: RPGCN}  # the class of each block of ten ids
    also_in_test:  # training rows that are the test clips TE_TE_011 to TE_TE_015
      [H_TE_002_G_F_041_005, H_TE_002_G_F_041_006, H_TE_002_G_F_042_001, H_TE_002_G_F_043_002, H_TE_002_G_F_043_003]
folders: [telugu, telugu-extras]
language: te
classes: [C, G, N, P, R]
class_titles: {C: personal defamation, G: gender, N: non-hate, P: political, R: religious}
harmless: N
breakdowns: [gender]
harm_within: [subject]
audio_help: ask the shared task's organisers for the release, and give its folder with --data
systems: [majority, lookup, channel-probe, ngram, mbert, whisper-small, linear-fusion, attentive-fusion,
          cross-modal-telugubert, cross-modal-mbert, cross-modal-labse, flagship-text, flagship]
evaluations:
  cv-grouped: {protocol: cv-grouped, note: Five folds of the training clips that keep videos and duplicates together.}
  cv-random: {protocol: cv-random, note: "Five random folds; a video's clips land on both sides, which flatters."}
  test:
    where: {split: test}
    optional: true
    labels: table_label
    note: The test clips under the labels in your own test table.
  test-corrected:
    where: {split: test}
    optional: true
    note: The 50 test clips with G and P swapped back. The correction is model-inferred and not confirmed by the organisers.
  test-published:
    where: {split: test}
    optional: true
    labels: published_label
    note: The 50 test clips under the key that gives the published scores, which appears to swap G and P.
  one-fold:
    protocol: one-fold
    on_request: true
    note: The first fold of cv-grouped at seed 0, for systems that are too costly for all five.
downloads:
  data.csv:
    url: https://raw.githubusercontent.com/ashrafulparan2/SemanticCuetSync-DravidianLangTech-2025/bb7e652f4ba51d0f94b99ab14831a9dbae208177/data.csv
    sha256: 3f73be647979bd3d6e03bf249489baeec640335b30642eaf8e8638077646b0cf
  cantnlp.zip:
    url: https://raw.githubusercontent.com/sidneygjwong/cantnlp-dravidianlangtech2025/de80b6300924a31d9b94b0bff9c08c634684349a/cantnlp.zip
    sha256: 9b01696fc24d57d6f06886a0f597270afd6e0eb5fbf5089d4e70bd1b61a6dffe
notes:
  - "Classes: C personal defamation, G gender, N non-hate, P political, R religious."
  - Labels by the task's organisers (Anilkumar et al. 2024; Lal G et al. 2025).
  - >-
    The published figures for svm, random-forest, logistic-regression, cnn, cnn-lstm and cnn-bilstm were evidently
    not scored on the 50 test clips: their accuracies are multiples of 1/111, a fifth of the training table.
  - The paper does not name the checkpoints of TBERT-1, 2, 4 and 5. telugubert is its TBERT-3.
published:
  - {<<: &text {evaluation: test-published, audio: none, source: "Hossain et al. 2025, Table 3"}, system: svm, macro_f1: 0.3160, precision: 0.6825, recall: 0.3263, accuracy: 0.4865}
  - {<<: *text, system: random-forest, macro_f1: 0.3218, precision: 0.2880, recall: 0.3720, accuracy: 0.5225}
  - {<<: *text, system: logistic-regression, macro_f1: 0.3779, precision: 0.6870, recall: 0.3747, accuracy: 0.5315}
  - {<<: *text, system: cnn, macro_f1: 0.3358, precision: 0.4691, recall: 0.3880, accuracy: 0.5676}
  - {<<: *text, system: cnn-lstm, macro_f1: 0.3101, precision: 0.3007, recall: 0.3800, accuracy: 0.5135}
  - {<<: *text, system: cnn-bilstm, macro_f1: 0.3912, precision: 0.3652, recall: 0.4320, accuracy: 0.5856}
  - {<<: *text, system: TBERT-1, macro_f1: 0.3720, precision: 0.3642, recall: 0.4000, accuracy: 0.4000}
  - {<<: *text, system: TBERT-2, macro_f1: 0.3798, precision: 0.4000, recall: 0.4000, accuracy: 0.4000}
  - {<<: *text, system: telugubert, macro_f1: 0.3400, precision: 0.3400, recall: 0.3438, accuracy: 0.3357}
  - {<<: *text, system: TBERT-4, macro_f1: 0.3200, precision: 0.3200, recall: 0.4728, accuracy: 0.2996}
  - {<<: *text, system: TBERT-5, macro_f1: 0.3810, precision: 0.4061, recall: 0.3800, accuracy: 0.3800}
  - {<<: *text, system: distilbert, macro_f1: 0.1746, precision: 0.1252, recall: 0.3000, accuracy: 0.3000}
  - {<<: *text, system: mbert, macro_f1: 0.4968, precision: 0.5094, recall: 0.5000, accuracy: 0.5000}
  - {<<: &audio {evaluation: test-published, audio: real, source: "Hossain et al. 2025, Table 3"}, system: whisper-small, macro_f1: 0.1700, precision: 0.1486, recall: 0.2000, accuracy: 0.2000}
  - {<<: *audio, system: hubert, macro_f1: 0.2294, precision: 0.1713, recall: 0.3800, accuracy: 0.3800}
  - {<<: *audio, system: wav2vec2, macro_f1: 0.1034, precision: 0.0774, recall: 0.2000, accuracy: 0.2000}
  - {<<: *audio, system: cross-modal-bert, macro_f1: 0.3358, precision: 0.3488, recall: 0.3800, accuracy: 0.3800}
  - {<<: *audio, system: cross-modal-TBERT-1, macro_f1: 0.3278, precision: 0.4269, recall: 0.3800, accuracy: 0.3800}
  - {<<: *audio, system: cross-modal-TBERT-2, macro_f1: 0.3798, precision: 0.4000, recall: 0.4000, accuracy: 0.4000}
  - {<<: *audio, system: cross-modal-telugubert, macro_f1: 0.4368, precision: 0.4344, recall: 0.4600, accuracy: 0.4600}
  - {<<: *audio, system: cross-modal-TBERT-4, macro_f1: 0.2705, precision: 0.2187, recall: 0.3600, accuracy: 0.3600}
  - {<<: *audio, system: cross-modal-TBERT-5, macro_f1: 0.3521, precision: 0.3128, recall: 0.4600, accuracy: 0.4600}
  - {<<: *audio, system: cross-modal-distilbert, macro_f1: 0.3647, precision: 0.3290, recall: 0.4600, accuracy: 0.4600}
  - {<<: *audio, system: cross-modal-hsbert, macro_f1: 0.2812, precision: 0.4000, recall: 0.2218, accuracy: 0.4000}
  - {<<: *audio, system: mfcc-lstm, macro_f1: 0.0925, precision: 0.1363, recall: 0.1800, accuracy: 0.1800}
  - system: cross-modal-telugubert
    evaluation: test-corrected
    macro_f1: 0.6013
    audio: real
    source: the predictions of Hossain et al. 2025, rescored
  - {system: leaderboard-best, evaluation: test-published, macro_f1: 0.3817, audio: real, source: "Lal G et al. 2025"}
