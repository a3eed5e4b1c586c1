"""The result of `hes cutoff`, as paragraphs and tables."""

from typing import TYPE_CHECKING

from hes.render.text import Blocks, TextTable, percent

if TYPE_CHECKING:
    from hes.evaluation.cutoffs import CutoffRow, CutoffTable


def describe_cutoffs(table: "CutoffTable") -> Blocks:
    headings = [">cut-off", ">flags"]
    cases = f"{_count(table.cases)} cases"
    if table.in_class is not None:
        headings += [">finds", ">wrongly flags", ">right"]
        cases = f"{_count(table.in_class)} of {cases} ({percent(table.in_class / table.cases)})"
    shown = TextTable(*headings, "", title=f"{table.output} IS {table.value}: {cases}", compact=True)
    for row in table.rows:
        cells = [format_cutoff(row), _with_share(row.flagged, row.flagged_share)]
        if row.found is not None and row.wrongly_flagged is not None:
            wrong = _with_share(row.wrongly_flagged, row.wrongly_flagged_share)
            cells += [_with_share(row.found, row.found_share), wrong, percent(row.precision)]
        shown.add_row(*cells, row.mark or "", style="bold" if row.mark else "")
    yield shown


def describe_columns(table: "CutoffTable", class_count: int) -> Blocks:
    if table.rows[0].probability is None:
        cutoff = "when the class's score, less the best other score, is above the cut-off"
    elif class_count == 2:
        cutoff = f"when its probability of being {table.value} is above the cut-off"
    else:
        cutoff = f"when the class's probability against {table.rival} alone is above the cut-off and no other wins"
    yield f"A case is flagged {cutoff}, or when a decisive rule says so, whatever the verdict."
    if table.in_class is not None:
        yield '"Finds" is a share of the class, "wrongly flags" of the other cases, and "right" of those flagged.'


def describe_new_cutoff(table: "CutoffTable") -> str:
    rows = {row.mark: row for row in table.rows}
    present, new = rows["present"], rows.get("new")
    if new is None:
        return f"The present cut-off does that already: it {_describe_effect(present, table.value)}."
    noun = "score difference" if new.probability is None else "probability"
    move = f"from a {noun} of {format_cutoff(present)} to {format_cutoff(new)}"
    return f"The cut-off for {table.value} moves {move}. It then {_describe_effect(new, table.value)}."


def format_cutoff(row: "CutoffRow") -> str:
    if row.probability is None:
        return f"{row.lead:+.3g}" if row.lead else "0"
    return f"{row.probability:.2%}" if 0.0001 <= row.probability < 0.01 else percent(row.probability)


def _describe_effect(row: "CutoffRow", value: str) -> str:
    finds = "" if row.found_share is None else f"finds {percent(row.found_share)} of {value}, and "
    return f"{finds}flags {percent(row.flagged_share)} of all cases"


def _with_share(count: float, share: float | None) -> str:
    return f"{_count(count)} {f'({percent(share)})':>7}"


def _count(weight: float) -> str:
    return f"{weight:,.0f}" if weight >= 100 or weight % 1 == 0 else f"{weight:.3g}"
