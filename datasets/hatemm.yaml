title: "HateMM: hate in whole English videos"
reader: speechtox.data.readers.hatemm.HateMM
folders: [hatemm, HateMM]
language: en
classes: [non-hate, hate]
harmless: non-hate
evaluations:
  test: {where: {split: test}}
  dev: {where: {split: dev}, note: "Epochs and settings are chosen on these clips, so their score is optimistic."}
audio_help: >-
  put the videos from zenodo.org/record/7799469 under --data, or your own transcripts.csv with `video` and `text`
downloads:
  train.csv:
    url: https://raw.githubusercontent.com/Jian-Lang/MoRE/3852b651fccc0bf859c528b37db853a8cafdb7f0/data/HateMM/vids/train.csv
    sha256: 76180ee1d4ddda46a2b79a95959ecb7dbaf54d0896f6d2e3d72d471149c0adb4
  valid.csv:
    url: https://raw.githubusercontent.com/Jian-Lang/MoRE/3852b651fccc0bf859c528b37db853a8cafdb7f0/data/HateMM/vids/valid.csv
    sha256: a3635dacf989627d1846218e77c1fba02c0b703d9b65b6784bfceeedf6402b32
  test.csv:
    url: https://raw.githubusercontent.com/Jian-Lang/MoRE/3852b651fccc0bf859c528b37db853a8cafdb7f0/data/HateMM/vids/test.csv
    sha256: 6096034df2d821c0083934a986eb587769a345553005a7894bf8fbb9e188ac3e
notes:
  - Labels by Das et al. 2023, who also saw the picture; some hate is only visual. The split is that of Jian-Lang/MoRE.
  - The published figures use the picture, and are on other splits.
published:
  - {system: Das-et-al-with-video, evaluation: test, macro_f1: 0.79, source: "Das et al. 2023"}
  - {system: MM-HSD-with-video, evaluation: test, macro_f1: 0.874, source: "MM-HSD, 2025"}
