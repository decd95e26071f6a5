title: "MultiHateClip: hate in short English videos"
reader: {class_path: speechtox.data.readers.multihateclip.MultiHateClip, init_args: {folder: English_data}}
folders: [multihateclip-en, multihateclip]
language: en
classes: [Normal, Offensive, Hateful]
harmless: Normal
stands_for_task: test-binary
evaluations:
  test: {where: {split: test}}
  test-binary: {protocol: binary, where: {split: test}, note: "Offensive and Hateful as one class, trained separately."}
  dev: {where: {split: dev}, note: "Epochs and settings are chosen on these clips, so their score is optimistic."}
  dev-binary: {protocol: binary, where: {split: dev}}
audio_help: fetch the videos by id from YouTube, and put them under --data as <id>.mp4 or under yt-dlp's names
downloads:
  train.tsv:
    url: https://raw.githubusercontent.com/Social-AI-Studio/MultiHateClip/6ff18646980d67021851a0b05f346a88c252879b/English_data/annotation/train.tsv
    sha256: f4452dbed4d31d6a1268be1a40a81b707e87b997db261449c054a9470c65e589
  valid.tsv:
    url: https://raw.githubusercontent.com/Social-AI-Studio/MultiHateClip/6ff18646980d67021851a0b05f346a88c252879b/English_data/annotation/valid.tsv
    sha256: 05eb7aa8ccd9b1e4dde0be7bccda6bba667bf1cbddeb7c2f50e99d1884cc8748
  test.tsv:
    url: https://raw.githubusercontent.com/Social-AI-Studio/MultiHateClip/6ff18646980d67021851a0b05f346a88c252879b/English_data/annotation/test.tsv
    sha256: 0679c81fb1f1cccac7b1d7e1b07395e2eb10f2dcd4762f17bd1247df61f3b5bd
  text.json:
    url: https://raw.githubusercontent.com/Social-AI-Studio/MultiHateClip/6ff18646980d67021851a0b05f346a88c252879b/English_data/text.json
    sha256: 6e4b159b8d7ce6740dc4d251660e7a0a34f4e9bb68d23c19ef8ff78e8fade3fa
notes:
  - Labels by Wang et al. 2024, whose raters also saw the picture and the title. No system here gets either.
  - The published text rows may have used the titles.
published:
  - {system: mbert, evaluation: test, macro_f1: 0.35, audio: none, source: "Wang et al. 2024"}
  - {system: mbert, evaluation: test-binary, macro_f1: 0.57, audio: none, source: "Wang et al. 2024"}
  - {system: wav2vec2, evaluation: test, macro_f1: 0.27, audio: real, source: "Wang et al. 2024"}
  - {system: wav2vec2, evaluation: test-binary, macro_f1: 0.48, audio: real, source: "Wang et al. 2024"}
  - {system: GPT-4, evaluation: test, macro_f1: 0.61, audio: none, source: "Wang et al. 2024"}
  - {system: GPT-4, evaluation: test-binary, macro_f1: 0.79, audio: none, source: "Wang et al. 2024"}
  - {system: best-with-video, evaluation: test, macro_f1: 0.63, audio: real, source: "Wang et al. 2024"}
  - {system: best-with-video, evaluation: test-binary, macro_f1: 0.79, audio: real, source: "Wang et al. 2024"}
