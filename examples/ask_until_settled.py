"""Look up only the findings that the rules need, one at a time, as a program with a costly source would.

Run it from the project's folder: python examples/ask_until_settled.py
"""

import polars as pl

import hes

base = hes.load("knowledge/heart/heart.rules")
record = pl.read_csv("knowledge/heart/cases.csv").row(1, named=True)

known = {}
while wanted := [name for name in base.explain(known)["heart_disease"].ask_next if name not in known]:
    known[wanted[0]] = record[wanted[0]]
    print(f"Looked up {wanted[0]}: {known[wanted[0]]}")

print(f"\n{base.explain(known)}")
