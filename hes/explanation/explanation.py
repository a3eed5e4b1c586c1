"""Explaining cases. The data classes are in `hes.explanation.structure`.

`Explainer(hybrid).explain(cases, index)` explains one case of a table, and `.each(cases)` all of them.
"""

from hes.explanation.structure import Explanation

__all__ = ["Explanation"]
