# All that avdd needs. A test keeps the ranges equal to pyproject.toml's.
name: avdd
channels:
  - conda-forge
dependencies:
  - python>=3.14,<3.15
  - pip
  # Snakemake needs it, and PyPI has no wheel of it.
  - immutables
  - jinja2>=3.1.6
  - psutil>=7.2.2
  - requests>=2.34.2
  - tabulate>=0.10.0
  # conda-forge lacks these at the required version, or the NumPy that they use.
  - pip:
      - av>=19.2.0
      - divr-diagnosis>=0.1.2
      - filelock>=4.7.0
      - imbalanced-learn>=0.14.2,<0.15
      - joblib>=1.6.0
      - matplotlib>=3.11.2
      - numpy>=2.6.0
      - opensmile>=2.6.0,<2.7
      - pandas>=3.1.2
      - pillow>=13.1.0
      - pyarrow>=27.0.0
      - pydantic>=2.14.4
      - pydantic-core>=2.50.5
      - pygments>=2.21.1
      - python-calamine>=0.12.0
      - python-dateutil>=4.0.0
      - pyyaml>=6.0.5
      - scikit-learn>=1.9.1
      - scipy>=1.18.1
      - skops>=0.16.0
      - snakemake>=9.27.2,<9.28
      - snakemake-executor-plugin-slurm>=2.8.0,<2.9
      - soundfile>=0.14.0
      - soxr>=1.2.0
      - threadpoolctl>=3.8.0
      - tqdm>=4.70.2
      - urllib3>=2.8.1
      - webencodings>=0.6.1
      - wfdb>=7.4.0,<8
      - praat-parselmouth>=0.4.7
      - markupsafe>=3.0.3
      - huggingface-hub>=2.10.0
      - safetensors>=0.8.0
