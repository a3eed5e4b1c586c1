"""Read a CSV file of cases with Polars, and write it with as many added columns as `hes run` gives.

Arguments: the cases, our answers to them, and the file to write. The added columns repeat the first case's answers.
"""

import sys

import polars as pl

if __name__ == "__main__":
    cases = pl.read_csv(sys.argv[1])
    added = pl.read_csv(sys.argv[2], n_rows=1)[:, cases.width :]
    cases.with_columns(pl.lit(column[0]).alias(column.name) for column in added).write_csv(sys.argv[3])
