title: "DravidianLangTech 2025: hate speech in Malayalam"
reader: {class_path: speechtox.data.readers.dravidian.Dravidian, init_args: {prefix: ML}}
language: ml
classes: [C, G, N, P, R]
harmless: N
breakdowns: [gender]
harm_within: [subject]
audio_help: ask the shared task's organisers for the release, and give its folder with --data
evaluations:
  cv-grouped: {protocol: cv-grouped, note: Five folds of the training clips that keep videos and duplicates together.}
  cv-random: {protocol: cv-random, note: "Five random folds; a video's clips land on both sides, which flatters."}
  test: {where: {split: test}, optional: true, note: Scored when the test table has a label column.}
notes:
  - "Classes: C personal defamation, G gender, N non-hate, P political, R religious."
  - Labels by the task's organisers (Anilkumar et al. 2024; Lal G et al. 2025).
  - This card has been tested on generated files only, not on the real release.
published:
  - {system: leaderboard-best, evaluation: test, macro_f1: 0.7511, audio: real, source: "Lal G et al. 2025"}
