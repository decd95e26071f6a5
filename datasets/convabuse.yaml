title: "ConvAbuse: abuse of chat assistants, in written English"
reader: speechtox.data.readers.convabuse.ConvAbuse
folders: [convabuse]
language: en
classes: [non-abusive, abusive]
harmless: non-abusive
breakdowns: [source]
systems: [toxic-bert]
evaluations:
  test: {where: {split: test}}
  dev: {where: {split: dev}, note: The half to choose methods on.}
audio_help: the data is written; --audio synthetic speaks it
downloads:
  ConvAbuseEMNLPfull.csv:
    url: https://raw.githubusercontent.com/amandacurry/convabuse/c0a9469f48956e868276c605d499010ea3c7c0d0/1_full/ConvAbuseEMNLPfull.csv
    sha256: c054ed30375651cd234930eada705fee6fcad79f86bdca45c1e557284b6b1af4
notes:
  - Ratings by Cercas Curry et al. 2021 (CC BY 4.0). A turn is abusive if most of its ratings are −1 to −3.
