title: "DravidianLangTech 2025: hate speech in Tamil"
reader:
  class_path: speechtox.data.readers.dravidian.Dravidian
  init_args:
    prefix: TA
    test_keys: {label: CCCCCCPPPPPPPPPPCCCCGGGGGGGGGGRRRRRRRRRRNNNNNNNNNN}  # the class of each id
folders: [tamil, tamil-extras]
language: ta
classes: [C, G, N, P, R]
class_titles: {C: personal defamation, G: gender, N: non-hate, P: political, R: religious}
harmless: N
breakdowns: [gender]
harm_within: [subject]
audio_help: ask the shared task's organisers for the release, and give its folder with --data
stands_for_task: test-inferred
evaluations:
  cv-grouped:
    protocol: cv-grouped
    optional: true
    note: Five folds of the training clips that keep videos and duplicates together.
  cv-random:
    protocol: cv-random
    optional: true
    note: Five random folds; a video's clips land on both sides, which flatters.
  test:
    where: {split: test}
    optional: true
    labels: table_label
    note: The test clips under the labels in your own test table.
  test-inferred:
    where: {split: test}
    optional: true
    note: >-
      The key is model-inferred and not confirmed by the organisers; it reproduces two teams' official scores.
      Other divisions of clips 1 to 20 between C and P fit the official scores as well.
downloads:
  cantnlp.zip:
    url: https://raw.githubusercontent.com/sidneygjwong/cantnlp-dravidianlangtech2025/de80b6300924a31d9b94b0bff9c08c634684349a/cantnlp.zip
    sha256: 9b01696fc24d57d6f06886a0f597270afd6e0eb5fbf5089d4e70bd1b61a6dffe
notes:
  - "Classes: C personal defamation, G gender, N non-hate, P political, R religious."
  - Labels by the task's organisers (Anilkumar et al. 2024; Lal G et al. 2025).
  - Training on this card has been tested on generated files only, not on the real release.
published:
  - {system: leaderboard-best, evaluation: test, macro_f1: 0.7332, audio: real, source: "Lal G et al. 2025"}
  - {system: leaderboard-best, evaluation: test-inferred, macro_f1: 0.7332, audio: real, source: "Lal G et al. 2025"}
