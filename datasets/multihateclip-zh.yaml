title: "MultiHateClip: hate in short Chinese videos"
reader: {class_path: speechtox.data.readers.multihateclip.MultiHateClip, init_args: {folder: Chinese_data}}
folders: [multihateclip-zh, multihateclip]
language: zh
classes: [Normal, Offensive, Hateful]
harmless: Normal
stands_for_task: test-binary
evaluations:
  test: {where: {split: test}}
  test-binary: {protocol: binary, where: {split: test}, note: "Offensive and Hateful as one class, trained separately."}
  dev: {where: {split: dev}, note: "Epochs and settings are chosen on these clips, so their score is optimistic."}
  dev-binary: {protocol: binary, where: {split: dev}}
audio_help: fetch the videos by id from Bilibili, and put them under --data as <id>.mp4 or under yt-dlp's names
downloads:
  train.tsv:
    url: https://raw.githubusercontent.com/Social-AI-Studio/MultiHateClip/6ff18646980d67021851a0b05f346a88c252879b/Chinese_data/annotation/train.tsv
    sha256: de9cacc45e0740d90362f8797b441a35194b5d90602e4c095472d1f39f2bd7bb
  valid.tsv:
    url: https://raw.githubusercontent.com/Social-AI-Studio/MultiHateClip/6ff18646980d67021851a0b05f346a88c252879b/Chinese_data/annotation/valid.tsv
    sha256: d112b5c327e07be75d1fa1b3011cde58ec21b324eef61171c890be638258314f
  test.tsv:
    url: https://raw.githubusercontent.com/Social-AI-Studio/MultiHateClip/6ff18646980d67021851a0b05f346a88c252879b/Chinese_data/annotation/test.tsv
    sha256: 99032c0d8fd4586de3748aca7d65e7db256e892ea888c4f8854fc33b8842f99d
  text.json:
    url: https://raw.githubusercontent.com/Social-AI-Studio/MultiHateClip/6ff18646980d67021851a0b05f346a88c252879b/Chinese_data/text.json
    sha256: d5113a76cd6d18d3f4f384383bfa62d6aebb39c5a31434ca53b6fc8302174787
notes:
  - Labels by Wang et al. 2024, whose raters also saw the picture and the title. No system here gets either.
  - The published text rows may have used the titles.
published:
  - {system: mbert, evaluation: test, macro_f1: 0.46, audio: none, source: "Wang et al. 2024"}
  - {system: mbert, evaluation: test-binary, macro_f1: 0.65, audio: none, source: "Wang et al. 2024"}
  - {system: wav2vec2, evaluation: test, macro_f1: 0.36, audio: real, source: "Wang et al. 2024"}
  - {system: wav2vec2, evaluation: test-binary, macro_f1: 0.57, audio: real, source: "Wang et al. 2024"}
  - {system: GPT-4, evaluation: test, macro_f1: 0.43, audio: none, source: "Wang et al. 2024"}
  - {system: GPT-4, evaluation: test-binary, macro_f1: 0.68, audio: none, source: "Wang et al. 2024"}
  - {system: best-with-video, evaluation: test, macro_f1: 0.50, audio: real, source: "Wang et al. 2024"}
  - {system: best-with-video, evaluation: test-binary, macro_f1: 0.78, audio: real, source: "Wang et al. 2024"}
