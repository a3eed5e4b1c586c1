"""Fit a forest of 300 trees, on one core, to a CSV file whose last column is the class."""

import sys

import polars as pl
from sklearn.ensemble import RandomForestClassifier

if __name__ == "__main__":
    cases = pl.read_csv(sys.argv[1])
    RandomForestClassifier(300, random_state=0).fit(cases[:, :-1].to_numpy(), cases[:, -1].to_numpy())
