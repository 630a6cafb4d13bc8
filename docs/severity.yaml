# The settings of pretrained:severity. With PVQD in corpora/pvqd, this rebuilds it:
#   snakemake pretrained --cores 8 --configfile docs/severity.yaml
datasets: [pvqd]
audio_types: [phrase]
genders: [both]
systems: [encoder_only]
targets: [cape_v_severity, cape_v_roughness, cape_v_breathiness, cape_v_strain]
augmentation: {copies: 9, excerpt_seconds: 2}
encoder:
  model: openai/whisper-base
  revision: e37978b90ca9030d5170a5c07aadb050351a65bb
  layers: [1, 2, 3, 4]
