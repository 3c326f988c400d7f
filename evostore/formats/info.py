"""The `.info` indexes of COCO and of IOHprofiler's legacy format."""

import re
from typing import Any

from evostore.errors import LogError
from evostore.formats.files import File
from evostore.formats.listed import Entry
from evostore.formats.logs import MAX_COUNT, Reading, attribute, select_configuration
from evostore.suites import problem_name

PAIR = re.compile(r"""(\w+) *= *(?:'(.*?)'|"(.*?)"|([^,]*?)) *(?=, *[\w-]+ *=|,? *$)""")
ENTRY = re.compile(r"(\d+) *: *(\d+\.?\d*(?:[eE]\+?\d+)?) *\| *([^;\s]+) *(?:;(.*))?")
NO_SETTINGS = ("No suite", "unknown_suite", "algorithm_info", "_", "")
MAX_LINE = 100_000  # of settings


def index(file: File, reading: Reading) -> dict[File, list[Entry]]:
    """Each group is a line of settings, a comment, and a line with the data file and its runs."""
    text = file.read().decode("utf-8-sig", errors="replace")
    if not (file.named or re.search("funcId|indicator", text) or not text.strip()):
        return {}
    listed: dict[File, list[Entry]] = {}
    pairs: dict[str, str] | None = None
    used = False
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("%"):
            if pairs is not None and (comment := line.lstrip("% ")):
                pairs["comment"] = comment
        elif re.match(r"\w+ *=", line):
            found = PAIR.findall(line[:MAX_LINE])
            pairs, used = {key: "".join(value) for key, *value in found}, False
            if "indicator" in pairs:
                raise LogError("It is of COCO's bi-objective suite, which cannot be imported.")
        elif pairs is not None and not re.match(r"[^,]*dat *(,|$)", line):
            reading.fault(file, f"It has a line that names no data file: {line[:40]!r}.")
        elif pairs is not None:
            path, *cells = map(str.strip, line.split(","))
            entries = listed.setdefault(file.beside(path), [])
            entries += _entries(file, pairs, [cell for cell in cells if cell])
            used = True
    if not used:
        lacks = "its last settings name no data file" if pairs else "it lists no runs"
        reading.fault(file, f"It is truncated, or no index of COCO or IOHprofiler: {lacks}.")
    return listed


def _entries(file: File, pairs: dict[str, str], cells: list[str]) -> list[Entry]:
    facts, settings = _group(dict(pairs))
    dynamic = [name for name in re.split("[;|,]", pairs.get("dynamicAttribute", "")) if name]
    entries = []
    for cell in cells:
        if match := ENTRY.fullmatch(cell):
            instance, count, value, more = match.groups()
            if float(count) > MAX_COUNT:
                raise LogError(f"It lists a run of {count} evaluations.")
            own = dict(zip(dynamic, map(attribute, (more or "").split(";")), strict=False))
            entry = Entry(facts, int(instance), settings | own, int(float(count)), attribute(value))
        elif match := re.fullmatch(r"(\d+)(:[\d.e+]*\|?)?", cell):
            entry = Entry(facts, int(match[1]), settings | {"unfinished": True}, None, None, file)
        else:
            raise LogError(f"It lists a run as {cell[:40]!r}, not as instance:evaluations|value.")
        entries.append(entry)
    return entries


def _group(pairs: dict[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What is known of its runs before their data is read, and their settings."""
    for key in "funcId", "DIM", "algId":
        if key not in pairs:
            raise LogError(f"A line of its settings has no {key}.")
    function, n = attribute(pairs.pop("funcId")), attribute(pairs.pop("DIM"))
    if not isinstance(n, int) or n < 1:
        raise LogError(f"Its DIM is {n!r}, not a whole number from 1.")
    function = function if isinstance(function, int) else str(function)
    flag, given_name = pairs.pop("maximization", ""), pairs.pop("funcName", "")
    pairs.pop("dynamicAttribute", None)
    facts: dict[str, Any] = {
        "algorithm": pairs.pop("algId"),
        "problem": given_name,
        "function_id": function if isinstance(function, int) else None,
        "maximize": flag.lower() in ("t", "true", "1") if flag else None,
        "n": n,
    }
    if isinstance(function, str):
        facts["problem"] = given_name or function or "unknown"
    settings = {key: attribute(x) for key, x in pairs.items() if x not in NO_SETTINGS}
    if configuration := select_configuration(settings):
        facts["configuration"] = configuration
    return facts, settings


def completed(entry: Entry, maximize: bool, coco: bool, from_optimum: bool) -> Entry:
    """With what only the data file can settle: the direction, and whose log this is."""
    facts, suite = entry.facts | {"maximize": maximize}, str(entry.settings.get("suite", ""))
    function = facts["function_id"]
    if coco:
        suite = suite or ("bbob-noisy" if (function or 0) > 100 else "bbob")
    if coco and from_optimum:  # Its values are then distances to the optimum.
        precision = entry.settings.get("Precision")
        target = float(precision) if isinstance(precision, int | float) else None
        facts |= {"optimum": 0.0, "target": target}
    facts["problem"] = facts["problem"] or problem_name(suite, function)
    return entry._replace(facts=facts)
