# Every setting, with its default. Your own file (--configfile mine.yaml) overrides these key by key.

# The corpora to run, by their names under `corpora`.
datasets: [demo]
# Corpora that are never trained on: each model of `datasets` is tested on them once.
test_datasets: []
# Also combined, vowel_i, vowel_u, read_text, free_speech, and any type that your table names.
audio_types: [vowel_a, phrase]
# What the audio type `combined` fuses, once per visit; see docs/method.md.
combined_audio_types: [vowel_a, phrase]
# One model for each; `both` is trained on everyone.
genders: [male, female, both]
# Also smote_under, class_weight and age_weight.
balancing: [none, smote, borderline_smote, svm_smote, adasyn]
# Also robust, acoustic, encoder, encoder_only, egemaps, and any name under `system_definitions`.
systems: [paper]
# The one of `systems` that the others are compared with. null is paper, or else the first.
baseline: null
# Also robustness, feature_importance, sweep, learning_curve, cross_corpus and diagnosis.
studies: [audit, error_analysis, operating_points]
# Numeric columns to regress, such as PVQD's cape_v_severity or a column of your own table.
targets: []

# `standard` removes pauses, DC offset and gain; `none` analyses the file as it is, as the paper did.
preprocessing: standard
# false leaves test rows outside the training range as they are, as the paper's authors did.
clip_features: true

# Cross-validation folds: a number, or leave_one_speaker_out.
folds: 5
# Cross-validations, on the partitions of seed, seed + 1, ... Results are the mean over them.
repeats: 1
# Seeds new partitions, balancing, the bootstrap and t-SNE.
seed: 0
# `speaker` keeps each speaker in one fold; `published` runs the lists of Ribas et al.;
# `fixed` reads train, validation and test from the column `split` of your table.
partition: speaker
# A local copy of the authors' data/lst directory; fetched from their repository if unset.
published_lists: null

# Where the recordings are. Relative paths start at the working directory.
# docs/corpora.md has each kind's settings, such as `columns`, `values` and `similar_ids`.
corpora:
  demo: {kind: demo, speakers: 240, seed: 0}
  svd: {kind: svd, path: corpora/svd}
  avfad: {kind: avfad, path: corpora/avfad}
  voiced: {kind: voiced, path: corpora/voiced}
  pvqd: {kind: pvqd, path: corpora/pvqd}
  # clinic: {kind: table, path: recordings.xlsx}
  # archive: {kind: folders, path: recordings, pattern: "{speaker}_*"}
  # adults: {kind: svd, path: corpora/svd, select: {min_age: 18}, exclude: [1242]}
  # pooled: {kind: pool, members: [svd, voiced]}

# Your own features, as docs/own-methods.md describes: {name: {function: "module:function"}},
# optionally with `parameters` and `files`; or {name: {table: embeddings.parquet}}.
feature_sets: {}
# Your own systems, for `systems`: {name: {feature_sets: [...], estimator: ..., parameters: {...},
# search: {...}}}, {name: {extends: paper, preprocessing: none}}, or {name: {predictions:
# scores.csv, threshold: 0.5}}.
# A neural network is {name: {audio_estimator: "module:Class", parameters: {...}}}.
system_definitions: {}

# Sentences that end the methods paragraph, such as your ethics approval.
methods_text: ""

# The run stops if a larger share of either class fails the quality checks.
max_excluded: 0.25
# Recordings per extraction job; a larger corpus is split into shards for a cluster's nodes.
shard_size: 1500
# Features by audio content. Several working directories and simultaneous runs may share it.
cache_directory: results/cache

smote:
  # Neighbours that a synthetic row may lie towards.
  neighbours: 5
  # smote_under: the share of the gap between the classes that SMOTE fills.
  over: 0.5
  # smote_under: the smaller class's size over the larger's, after under-sampling.
  under: 1.0

augmentation:
  # Copies of each training recording through simulated rooms, noise, microphones and codecs.
  copies: 0
  # If set, each copy is a random excerpt with about this much speech; see docs/method.md.
  excerpt_seconds: null
  # Seeds the copies. A new value extracts them again.
  seed: 0

encoder:
  # A wav2vec 2.0, HuBERT, WavLM or Whisper model: its name on Hugging Face, or a directory.
  model: facebook/wav2vec2-base-960h
  # Its commit, tag or branch. null is a fixed commit for this model and for openai/whisper-tiny,
  # -base and -small, and otherwise the main branch. Trained models store the commit.
  revision: null
  # The layers to summarise: 0 is the last convolution, n is transformer layer n.
  layers: [0, 2]
  # bfloat16 is faster on a processor that has it, and slower on others. See docs/speed.md.
  precision: float32
  # Also cuda, and auto for an NVIDIA GPU if there is one. The GPU code has not been run on a GPU.
  device: cpu

# The share of patients among those tested; probabilities and predictive values assume it.
prevalence: 0.5
# Resamples of the speakers behind each interval of the audit.
bootstrap: 2000

tsne:
  # Columns of the recordings table, such as gender, age or site; each gets a panel.
  color_by: [label]

operating_points:
  # The share of patients that the screening threshold aims to find.
  sensitivity: 0.9
  # The share of healthy speakers that the confirming threshold aims to clear.
  specificity: 0.9

robustness:
  # The study changes and rescores the recordings of at most this many speakers, 12 times each.
  max_speakers: 400

diagnosis:
  # A published grouping: USVAC_2025, daSilvaMoura_2024 or Compton_2022.
  taxonomy: USVAC_2025
  # Its depth: 1 is coarse, 2 finer.
  level: 2
  # Your own grouping, used in place of the taxonomy: {group: [diagnosis, ...]}.
  groups: {}
  # A group with fewer speakers is left out.
  min_speakers: 20
