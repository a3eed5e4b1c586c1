"""A diagram as Graphviz's DOT, as SVG laid out by Graphviz, or as Mermaid."""

import html
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator
from importlib.util import find_spec

from hes.errors import HesError, SettingError, needs_extra
from hes.render.diagram import Arrow, BoxLine, Diagram, DiagramBox
from hes.render.text import printable

MOST_SVG_BOXES = 600  # Past this, layout takes long and nobody can read the result.
_LAY_OUT = """import sys, pygraphviz
sys.stdout.buffer.write(pygraphviz.AGraph(string=sys.stdin.buffer.read().decode()).draw(format="svg", prog="dot"))"""
_WIDTH = 46  # Characters in a line of text.
_INK, _FAINT, _RULING = "#1d2733", "#6b7683", "#aab3bd"
_FILLS = {
    "rule": "#e8eef5",
    "part": "#f3f5f8",
    "concept": "#fdf1d6",
    "derived": "#eee9f7",
    "default": "#f3f5f8",
    "class": "#dff0ea",
    "output": "#bfe0d4",
}
_MERMAID_SYNTAX = re.compile(r"[^\w .,()=\x80-\U0010ffff]|(?<![^\W_])_|_(?![^\W_])")  # Not the `_` within a name.
_BRACKETS = {"concept": ("([", "])"), "class": ("(", ")"), "output": ("[[", "]]"), "derived": ("[/", "/]")}


def as_dot(diagram: Diagram) -> str:
    font = f'fontname="Helvetica", fontcolor="{_INK}"'
    title = f"label=<{_dot_text(diagram.title, 90)}>, labelloc=t, labeljust=l, " if diagram.title.strip() else ""
    lines = [
        f"graph [{title}rankdir=LR, nodesep=0.16, ranksep=0.55, pad=0.2, fontsize=17, {font}]",
        f"node [shape=plain, fontsize=11, {font}]",
        f"edge [fontsize=11, arrowsize=0.7, {font}]",
        *(f"n{box.number} [label=<{_dot_table(box)}>]" for box in diagram.boxes),
        *map(_dot_arrow, diagram.arrows),
    ]
    return "digraph rules {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def as_svg(diagram: Diagram) -> str:
    if len(diagram.boxes) > MOST_SVG_BOXES:
        raise SettingError(
            f"This picture would have {len(diagram.boxes):,} boxes, and the limit for SVG is {MOST_SVG_BOXES}. "
            "Draw one conclusion with --for, or write a .dot file."
        )
    with needs_extra("graph"):
        if not find_spec("pygraphviz"):
            raise ModuleNotFoundError(name="pygraphviz")
    # In a process of its own: Graphviz is not safe for threads, and its Fontconfig writes straight to descriptor 2.
    done = subprocess.run([sys.executable, "-P", "-c", _LAY_OUT], input=as_dot(diagram).encode(), capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise HesError(f"Graphviz could not lay out this picture: {cause} Write a .dot or .mmd file instead.")
    return done.stdout.decode()


def as_mermaid(diagram: Diagram) -> str:
    lines = [*map(_mermaid_box, diagram.boxes), *map(_mermaid_arrow, diagram.arrows)]
    lines += [f"classDef {kind}Box fill:{fill},stroke:{_RULING},color:{_INK}" for kind, fill in _FILLS.items()]
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


WRITERS: dict[str, Callable[[Diagram], str]] = {
    ".svg": as_svg,
    ".dot": as_dot,
    ".gv": as_dot,
    ".mmd": as_mermaid,
    ".mermaid": as_mermaid,
    ".md": lambda diagram: f"```mermaid\n{as_mermaid(diagram)}```\n",
}


def _dot_text(text: str, width: int = _WIDTH) -> str:
    """Graphviz expands a backslash and the letter after it even in these labels, and refuses an empty one."""
    lines = textwrap.wrap(printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd"), width) or [" "]
    return '<BR ALIGN="LEFT"/>'.join(html.escape(line).replace("\\", "\\\\") for line in lines)


def _dot_table(box: DiagramBox) -> str:
    state = box.title.state
    rounded = box.kind in ("concept", "class", "output")
    frame = f'BORDER="{2 if state == "holds" else 1}" COLOR="{_INK if state == "holds" else _RULING}"'
    fill = "white" if state == "fails" else _FILLS[box.kind]
    style = f'STYLE="rounded" CELLPADDING="6" BGCOLOR="{fill}"' if rounded else 'CELLPADDING="3" BGCOLOR="white"'
    rows = "".join(_dot_rows(box, "" if rounded else f' BGCOLOR="{fill}"'))
    return f'<TABLE {frame} {style} CELLBORDER="0" CELLSPACING="0">{rows}</TABLE>'


def _dot_rows(box: DiagramBox, shading: str) -> Iterator[str]:
    title = f"<B>{_dot_text(box.title.text)}</B>  " if box.title.text else ""
    note = f'<FONT COLOR="{_FAINT}">{_dot_text(box.note)}</FONT>' if box.note else ""
    has_degrees = bool(box.title.degree)
    yield _dot_row(title + note or " ", box.title, shading=shading, has_degrees=has_degrees)
    for at, line in enumerate(box.lines):
        text = f'<FONT COLOR="{_FAINT if line.state == "fails" else _INK}">{_dot_text(line.text)}</FONT>'
        yield _dot_row(text, line, port=f' PORT="p{at}"', has_degrees=has_degrees)


def _dot_row(text: str, line: BoxLine, *, has_degrees: bool, shading: str = "", port: str = "") -> str:
    degree = f"<B>{_dot_text(line.degree)}</B>" if line.state == "holds" else _dot_text(line.degree)
    second = f'<TD ALIGN="RIGHT"{shading}>  {degree}</TD>' if has_degrees else ""
    return f'<TR><TD ALIGN="LEFT" BALIGN="LEFT"{shading}{port}>{text}</TD>{second}</TR>'


def _dot_arrow(arrow: Arrow) -> str:
    colour = {"holds": _INK, "fails": "#c9cfd6"}.get(arrow.state, _FAINT)
    width = (2.0 if arrow.decisive else 1.0) + (0.6 if arrow.state == "holds" else 0.0)
    looks = [f'color="{colour}"', f"penwidth={width}"]
    if arrow.label:
        looks.append(f'label="{arrow.label}"')
    if arrow.against:
        looks.append("style=dashed, arrowhead=tee")
    port = "" if arrow.line is None else f":p{arrow.line}:w"
    return f"n{arrow.source}:e -> n{arrow.target}{port} [{', '.join(looks)}]"


def _mermaid_text(text: str) -> str:
    """Mermaid reads a label as Markdown and HTML, so punctuation is written as its character codes."""
    plain = printable(" ".join(text.split())).replace("$", "$\u200b")  # Even in codes, `$$` would open a formula.
    return _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", plain)


def _mermaid_box(box: DiagramBox) -> str:
    def with_degree(text: str, line: BoxLine) -> str:
        return f"{text} · {_mermaid_text(line.degree)}" if line.degree else text

    title = f"<b>{_mermaid_text(box.title.text)}</b> " if box.title.text else ""
    lines = [with_degree(f"{title}{_mermaid_text(box.note)}".strip(), box.title)]
    lines += [with_degree(_mermaid_text(line.text), line) for line in box.lines]
    opening, closing = _BRACKETS.get(box.kind, ("[", "]"))
    return f'n{box.number}{opening}"{"<br/>".join(lines)}"{closing}:::{box.kind}Box'


def _mermaid_arrow(arrow: Arrow) -> str:
    stroke = "-.->" if arrow.against else "==>" if arrow.decisive else "-->"
    label = f'|"{arrow.label}"|' if arrow.label else ""
    return f"n{arrow.source} {stroke}{label} n{arrow.target}"
