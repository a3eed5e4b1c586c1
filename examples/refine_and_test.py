"""Refine the heart rules on two thirds of the cases, and test the saved result on the rest.

Run it from the project's folder: python examples/refine_and_test.py
"""

import tempfile
from pathlib import Path

import polars as pl

import hes

cases = pl.read_csv("knowledge/heart/cases.csv").sample(fraction=1, shuffle=True, seed=0)
training, unseen = cases.head(200), cases.slice(200)

expert = hes.load("knowledge/heart/heart.rules")
result = hes.refine(expert, training, seed=0, estimate=False)
for change in result.changes:
    print(f"{change.subject}: {change.kind} (fixes {change.fixes}, breaks {change.breaks})")

with tempfile.TemporaryDirectory() as folder:
    result.base.save(Path(folder, "refined.rules"))
    refined = hes.load(Path(folder, "refined.rules"))

for name, base in (("As written", expert), ("Refined", refined)):
    right = base.run(unseen)["heart_disease_rules"] == unseen["heart_disease"].to_numpy()
    print(f"{name}: right on {right.sum()} of {len(unseen)} unseen cases.")
