"""Min-max networks: accuracy, speed beside hyperbox-brain (if installed), and the rules made from boxes.

`python -m benchmarks boxes [accuracy] [speed] [rules]` runs those parts, or all.
"""

import sys
import time
from functools import partial

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale

from benchmarks.common import SHARED, peer_folds, seconds, show
from hes.estimators import FuzzyMinMaxClassifier

TABLES = ("iris", "wine", "breast_wisconsin")


def numbers(name: str):
    table = pl.read_csv(SHARED / "data" / f"{name}.csv", infer_schema_length=None)
    return table[:, :-1].to_numpy().astype(float), np.unique(table[:, -1].to_numpy(), return_inverse=True)[1]


def accuracy() -> None:
    models = {"URFMN": {}, "worst gap": {"membership": "worst"}, "FMMN": {"variant": "fmmn"}}
    models["EFMMN"] = {"variant": "efmmn"}
    rows = []
    for name in (*TABLES, "pima_diabetes"):
        X, y = numbers(name)
        results = []
        for seed in range(10):
            X_fit, X_new, y_fit, y_new = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
            fitted = [FuzzyMinMaxClassifier(**each, random_state=seed).fit(X_fit, y_fit) for each in models.values()]
            half = len(y_fit) // 2
            online = FuzzyMinMaxClassifier(random_state=seed).fit(X_fit[:half], y_fit[:half])
            fitted.append(online.partial_fit(X_fit[half:], y_fit[half:]))
            results.append([(100 * model.score(X_new, y_new), model.n_boxes_) for model in fitted])
        rows.append([name, *(f"{right:.1f} ({boxes:.0f})" for right, boxes in np.mean(results, axis=0))])
    show("70/30, 10 splits, unknowns left in: percent right (boxes)", ["table", *models, "URFMN, half online"], rows)


def speed() -> None:
    try:
        from hbbrain.numerical_data.incremental_learner.efmnn import EFMNNClassifier
        from hbbrain.numerical_data.incremental_learner.fmnn import FMNNClassifier
    except ImportError:
        print("Install hyperbox-brain to compare speeds.")
        return
    tables = {name: numbers(name) for name in (*TABLES, "pima_diabetes", "glass")}
    tables |= {"wdbc": load_breast_cancer(return_X_y=True), "digits": load_digits(return_X_y=True)}
    for count, width in (1_000, 30), (3_000, 100), (5_000, 10):
        tables[f"{count:,} × {width}"] = make_classification(count, width, n_informative=6, n_classes=3, random_state=0)
    rows = []
    for name, (X, y) in tables.items():
        X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
        split = train_test_split(minmax_scale(X).clip(0, 1), y + 1, test_size=0.3, random_state=0)
        peers = {"fmmn": _times(FMNNClassifier(theta=0.3), *split), "efmmn": _times(EFMNNClassifier(theta=0.3), *split)}
        peers["urfmn"] = np.minimum(*peers.values())  # The peer has none, so its quicker network stands in.
        for variant, theirs in peers.items():
            ours = _times(FuzzyMinMaxClassifier(variant), *split)
            rows.append([name, variant, *np.column_stack([ours, theirs, theirs / ours]).ravel().tolist()])
    show("CPU ms", ["table", "variant", ">fit", ">peer", ">ratio", ">predict", ">peer", ">ratio"], rows)


def _times(model, X_fit, X_new, y_fit, _) -> np.ndarray:
    def fit():
        return type(model)(**parameters).fit(X_fit, y_fit)

    parameters = {key: value for key, value in model.get_params().items() if key in ("theta", "variant")}
    start, fitted = time.process_time(), fit()
    first = time.process_time() - start
    fitting = first if first > 1 else seconds(fit, 10)
    return 1000 * np.array([fitting, seconds(partial(fitted.predict, X_new), 1 if first > 1 else 10)])


def rules() -> None:
    from hes.cases.drafting import draft_base
    from hes.cases.reader import read_cases
    from hes.engine.program import Program
    from hes.language.parser import parse_rules
    from hes.language.printer import print_rules
    from hes.learners.box_rules import learn_boxes

    rows = []
    for path in sorted((SHARED / "data").glob("*.csv")):
        base = draft_base(path, pl.read_csv(path, n_rows=0).columns[-1]).base
        cases = read_cases(path, base, labels=True).cases
        ((output, labels),) = cases.labels.items()
        right, sizes, start = 0, [], time.process_time()
        for fit, new in peer_folds(labels):
            saved = parse_rules(print_rules(learn_boxes(base, cases.take(fit))))
            right += int((Program(saved).run(cases.take(new))[output].answer == labels[new]).sum())
            sizes.append((len(saved.rules), saved.condition_count))
        spent = (time.process_time() - start) / len(sizes)
        rows.append([path.stem, 100 * right / len(cases), *np.mean(sizes, axis=0).tolist(), spent])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0).tolist()])
    show("Rules from boxes, on the peers' folds", ["table", ">accuracy", ">rules", ">conditions", ">CPU s a fit"], rows)


def main() -> None:
    for part in (accuracy, speed, rules):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
