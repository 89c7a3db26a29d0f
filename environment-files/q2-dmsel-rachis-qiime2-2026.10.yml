channels:
  - https://packages.qiime2.org/qiime2/2026.10/qiime2/released
  - conda-forge
  - bioconda
dependencies:
  - rachis-qiime2
  - c-compiler
  - pip
  - pip:
      - ..  # this checkout: conda runs pip in the folder of this file
