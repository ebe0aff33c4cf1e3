# Which of a random forest's hyperparameters matter, across the two-class KEEL data sets?
#   mlflow-tune run examples/forest_study.yaml --data 'path/to/keel/*.dat'
experiment: forest-study
data:
  each: [keel/*.dat]
  max_rows: 2000
holdout: 0
cv: {folds: 3}
scoring: f1
seed: 42
budget: 100
model: RandomForestClassifier
searches:
  random:
    strategy: random
    space:
      n_estimators: {int_loguniform: [10, 1000]}
      criterion: [gini, entropy]
      max_depth: {int_loguniform: [3, 50]}
      max_features: {uniform: [0.2, 1.0]}
      max_samples: {uniform: [0.2, 1.0]}
