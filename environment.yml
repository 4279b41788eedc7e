# The versions are pinned in pyproject.toml, and pip installs them from there.
name: legible
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - -e .
