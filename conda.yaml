# Dependencies only: MLproject runs the checkout's own code. MLflow caches the environment by this
# file's hash, so an installed copy of the package would go stale.
name: mlflow-tune
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - cachetools>=5
      - click>=8.2
      - cloudpickle>=3
      - filelock>=3.15
      - jinja2>=3.1
      - joblib>=1.4
      - matplotlib>=3.8
      - mlflow>=3.16,<4
      - numpy>=1.26
      - pandas>=2.2
      - pillow>=10
      - psutil>=5.9
      - pyarrow>=15
      - pydantic>=2.7
      - python-calamine>=0.12
      - rich>=13.7
      - ruamel.yaml>=0.18
      - scikit-learn>=1.8,<2
      - scipy>=1.12
      - skrub>=0.7
      - tenacity>=8.2
      - optuna>=4
