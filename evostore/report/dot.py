"""Writes a lineage in Graphviz's DOT language."""

from collections.abc import Iterator

from evostore.errors import visible
from evostore.replay.lineage import Kin

# Graphviz reads escapes such as \N in a label, and entities such as &amp;.
ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
STRONG = ' [color="#d1495b", penwidth=2]'


def dot_lines(kin: Kin) -> Iterator[str]:
    """A node for each individual, and an edge from each of its parents that has a node too."""
    nodes = kin.table if kin.is_line else kin.graph
    present, line = set(nodes["individual"]), list(map(int, kin.line))
    steps = dict(zip(line[1:], line, strict=False))
    marked = {i for ids in kin.marked.values() for i in ids}
    yield "digraph lineage {\n"
    yield f'  label="{_text(kin.run)}\\n{_text(kin.title)}";\n  labelloc=t;\n'
    yield '  node [shape=box, style="rounded,filled", fillcolor=white];\n'
    operators = {name: _text(name) for name in nodes["operator"].drop_nulls().unique()}
    rows = nodes.select("individual", "generation", "fitness", "parents", "operator")
    for child, generation, fitness, parents, operator in rows.iter_rows():
        label = [f"{child}, generation {generation}", operators.get(operator)]
        label.append(None if fitness is None else f"fitness {fitness:.10g}")
        text = "\\n".join(filter(None, label))
        yield f'  {child} [label="{text}"{", fillcolor=gold" * (child in marked)}];\n'
        for parent in dict.fromkeys(parents):
            if parent in present:
                yield f"  {parent} -> {child}{STRONG * (steps.get(child) == parent)};\n"
    yield "}\n"


def _text(text: str) -> str:
    return visible(text).translate(ESCAPES)
