# Retrained each week. A customer stays on one side of the holdout as the export grows, so this
# week's model and last week's can be judged on customers that neither has seen.
experiment: churn
data:
  path: exports/customers.csv
  target: churned
holdout: {size: 0.25, key: customer_id}
cv: {folds: 3}
scoring: campaign:profit
seed: 7
model: {factory: churn_model:build}
searches:
  grid:
    space: {model__C: [0.01, 0.1, 1.0]}
