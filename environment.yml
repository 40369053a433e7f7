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
  - pydantic>=2.7
  - pyyaml
  - scikit-learn>=1.6
  - scipy
  - pysoundfile
  - soxr-python
  - threadpoolctl
  - tqdm
  - pip
  - pip:
      - scikit-fda>=0.10.1  # conda-forge's build does not resolve beside numpy 2
      - --editable .
