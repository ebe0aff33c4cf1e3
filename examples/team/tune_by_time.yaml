# For a team that cares most about its newest customers: the holdout is the latest rows.
experiment: churn
register_as: churn-by-time
data:
  path: exports/customers.csv
  target: churned
  drop: [customer_id]
holdout: 0.2
cv: {folds: 3, time: joined, gap: 7d}
scoring: campaign:profit
seed: 7
refit_on: all
model: {factory: churn_model:build}
searches:
  grid:
    space: {model__C: [0.01, 0.1, 1.0]}
