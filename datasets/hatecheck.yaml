title: "HateCheck: functional tests, in written English"
reader: speechtox.data.readers.hatecheck.HateCheck
folders: [hatecheck]
language: en
classes: [non-hateful, hateful]
harmless: non-hateful
breakdowns: [theme, function, target_group]
systems: [toxic-bert]
evaluations:
  test: {where: {split: test}}
  dev: {where: {split: dev}, note: The half to choose methods on.}
audio_help: the data is written; --audio synthetic speaks it
downloads:
  test_suite_cases.csv:
    url: https://raw.githubusercontent.com/paul-rottger/hatecheck-data/d84302298ceeb34f4b0dde2d8a1f4932c2caa612/test_suite_cases.csv
    sha256: ecf0dc1e93fccc90b6f880e632b19e635c0f0a68b3157915a9e20b6938f121cf
notes:
  - Cases and labels by Röttger et al. 2021 (CC BY 4.0), less the 760 misspellings, which cannot be spoken.
  - >-
    HateCheck calls profanity, and abuse of individuals, non-hateful, which toxicity tasks do not.
    Read it by function.
