title: "Demo: mild sentences in synthetic speech"
table: demo/clips.csv
reader:
  class_path: speechtox.data.readers.table.TableReader
  init_args: {fixed_order: true, recordings_may_be_damaged: true}
language: en
classes: [non-hostile, hostile]
harmless: non-hostile
audio: synthetic
breakdowns: [cue]
notes:
  - >-
    Labels follow by rule from how each clip was generated. The task shows that fusion works;
    its scores say nothing about real speech.
