title: "DeToxy: toxicity in spoken English"
reader: speechtox.data.readers.detoxy.Detoxy
folders: [detoxy]
language: en
classes: [non-toxic, toxic]
harmless: non-toxic
breakdowns: [source]
spoken_if_silent: [attentive-fusion]
transfer: [convabuse, hatecheck]
evaluations:
  test: {where: {split: test}}
  test-seen: {where: {split: test, seen: true}, note: Test clips that repeat a training sentence.}
  test-unseen: {where: {split: test, seen: false}, note: Test clips with a new sentence.}
  dev: {where: {split: dev}, note: "Epochs and settings are chosen on these clips, so their score is optimistic."}
  trigger:
    where: {trigger: true}
    metric: false_positive_rate
    note: False-positive rate (lower is better) on the harmless trigger-word clips that are outside train.
  disjoint: {protocol: disjoint, note: "A fixed 70/15/15 split that no sentence crosses, trained separately."}
downloads:
  train.csv:
    url: https://raw.githubusercontent.com/Sreyan88/Toxicity-Detection-in-Spoken-Utterances/37a9c052601bb9e5ac3d8671c50d7717374d3829/data/train.csv
    sha256: d1ebf5bea8223d5d601c9506c48a31b0b9047fca768080784c16fafcebc047ae
  valid.csv:
    url: https://raw.githubusercontent.com/Sreyan88/Toxicity-Detection-in-Spoken-Utterances/37a9c052601bb9e5ac3d8671c50d7717374d3829/data/valid.csv
    sha256: 7ef5b14687009ffeaf460369ec3aa6c365f3914d32514fc26463d253c251c9fa
  test.csv:
    url: https://raw.githubusercontent.com/Sreyan88/Toxicity-Detection-in-Spoken-Utterances/37a9c052601bb9e5ac3d8671c50d7717374d3829/data/test.csv
    sha256: 55403f8812ccb022ffae32476bcacfec7e2eb795524e7c906be761eb7c331219
  trigger_test.csv:
    url: https://raw.githubusercontent.com/Sreyan88/Toxicity-Detection-in-Spoken-Utterances/37a9c052601bb9e5ac3d8671c50d7717374d3829/data/trigger_test.csv
    sha256: fb3336027f8893e75a8e0682caad4452900446d67cf2f24fde2903b2828d7526
audio_help: >-
  put any of these under --data, as archives or unpacked: Common Voice (Mozilla Data Collective), MELD (affective-meld.github.io),
  LJ Speech (keithito.com/LJ-Speech-Dataset), VCTK (datashare.ed.ac.uk/handle/10283/3443); or use --audio synthetic
notes:
  - Labels by Ghosh et al. 2022, on the seven corpora that Mandal et al. 2024 use.
  - Ghosh et al. also had four closed corpora, so their published figures are on other clips.
published:
  - {system: attentive-fusion, evaluation: dev, macro_f1: 0.931, audio: real, source: "Mandal et al. 2024, Table 4"}
  - {system: attentive-fusion, evaluation: test, macro_f1: 0.927, audio: real, source: "Mandal et al. 2024, Table 4"}
  - {system: attentive-fusion-concat, evaluation: dev, macro_f1: 0.908, audio: real, source: "Mandal et al. 2024, Table 5"}
  - {system: attentive-fusion-concat, evaluation: test, macro_f1: 0.909, audio: real, source: "Mandal et al. 2024, Table 5"}
  - {system: attentive-fusion-pipeline1, evaluation: dev, macro_f1: 0.910, audio: real, source: "Mandal et al. 2024, Table 6"}
  - {system: attentive-fusion-pipeline1, evaluation: test, macro_f1: 0.909, audio: real, source: "Mandal et al. 2024, Table 6"}
  - {system: attentive-fusion-pipeline2, evaluation: dev, macro_f1: 0.910, audio: real, source: "Mandal et al. 2024, Table 6"}
  - {system: attentive-fusion-pipeline2, evaluation: test, macro_f1: 0.899, audio: real, source: "Mandal et al. 2024, Table 6"}
  - {system: filterbank, evaluation: dev, macro_f1: 0.610, audio: real, source: "Ghosh et al. 2022"}
  - {system: filterbank, evaluation: test, macro_f1: 0.620, audio: real, source: "Ghosh et al. 2022"}
  - {system: wav2vec2-frozen, evaluation: dev, macro_f1: 0.448, audio: real, source: "Ghosh et al. 2022"}
  - {system: wav2vec2-frozen, evaluation: test, macro_f1: 0.457, audio: real, source: "Ghosh et al. 2022"}
  - {system: wav2vec2, evaluation: dev, macro_f1: 0.877, audio: real, source: "Ghosh et al. 2022"}
  - {system: wav2vec2, evaluation: test, macro_f1: 0.869, audio: real, source: "Ghosh et al. 2022"}
  - {system: wav2vec2-9, evaluation: dev, macro_f1: 0.897, audio: real, source: "Ghosh et al. 2022"}
  - {system: wav2vec2-9, evaluation: test, macro_f1: 0.877, audio: real, source: "Ghosh et al. 2022"}
