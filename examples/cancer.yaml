# Grid against random search, on the same budget and folds: mlflow-tune run examples/cancer.yaml
experiment: cancer
data:
  path: sklearn:breast_cancer
holdout: 0
cv: {folds: 5}
scoring: accuracy
seed: 42
register_as: cancer
model:
  steps:
    scaler: StandardScaler
    model: {class: LogisticRegression, params: {max_iter: 1000}}
searches:
  grid:
    strategy: grid
    space:
      model__C: [0.01, 0.1, 1.0, 10.0]
      model__class_weight: [null, balanced]
  random:
    strategy: random
    n_iter: 8
    space:
      model__C: {loguniform: [1e-3, 1e3]}
      model__class_weight: [null, balanced]
