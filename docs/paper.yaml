# The experiment of Ribas et al. (2023), as its authors ran it.
# docs/corpora.md says how to get the corpora.
datasets: [svd, avfad]
corpora:
  # Its authors provide it on request.
  avfad: {optional: true}
partition: published
preprocessing: none
clip_features: false
systems: [paper]
audio_types: [vowel_a, phrase]
genders: [male, female, both]
balancing: [none, smote, borderline_smote, svm_smote, adasyn]
