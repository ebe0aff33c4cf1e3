"""Writes a made-up customer table as it stood in a given week: python make_export.py WEEK FILE"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

BATCH = 600


def export(week):
    """Each week adds a batch of customers, who joined later than all before them."""
    return pd.concat(map(batch, range(week + 1)), ignore_index=True)


def batch(number):
    random = np.random.default_rng(number)
    ids = np.arange(BATCH) + number * BATCH
    seats = random.integers(1, 20, BATCH)
    logins = random.poisson(seats * random.lognormal(1, 1, BATCH))
    tickets = random.poisson(1.5, BATCH)
    plan = random.choice(["monthly", "yearly"], BATCH)
    risk = 1.2 - 2.5 * np.log1p(logins / seats) + 0.7 * tickets + 1.5 * (plan == "monthly")
    return pd.DataFrame(
        {
            "customer_id": [f"C{each:06d}" for each in ids],
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(ids // 10, unit="D"),
            "plan": plan,
            "seats": seats,
            "logins": logins,
            "tickets": np.where(random.random(BATCH) < 0.05, np.nan, tickets),
            "spend": (seats * random.gamma(9, 3, BATCH)).round(2),
            "churned": np.where(risk + random.logistic(size=BATCH) > 0, "yes", "no"),
        }
    )


if __name__ == "__main__":
    week, file = int(sys.argv[1]), Path(sys.argv[2])
    file.parent.mkdir(parents=True, exist_ok=True)
    export(week).to_csv(file, index=False)
