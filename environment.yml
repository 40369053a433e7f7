# In the checkout: micromamba create -f environment.yml
name: voxspace
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - av
  - babel
  - charset-normalizer
  - click
  - filelock
  - hmmlearn>=0.3.3
  - ipykernel
  - ipywidgets
  - joblib>=1.4
  - jinja2
  - jupyterlab
  - latex2mathml
  - matplotlib-base
  - multimethod<2.1
  - nbconvert
  - numba
  - numpy>=2
  - pandas
  - papermill
  - platformdirs
  - pooch
  - pyyaml
  - scikit-fda>=0.10.1
  - scikit-learn>=1.6
  - scipy
  - pysoundfile
  - soxr-python
  - threadpoolctl
  - tqdm
  - pip
  - pip:
      - --editable .
