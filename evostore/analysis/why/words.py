"""Numbers, names and evidence as parts of sentences."""

import json
from collections.abc import Sequence
from typing import Any

from evostore.texts import counted

Row = dict[str, Any]
LONGEST = 200  # characters of a user's text in a sentence. The tables hold all of it.
FITNESS_DIGITS = 8


def value(x: Any, digits: int = 4) -> str:
    if isinstance(x, float | int) and not isinstance(x, bool):
        whole = abs(x) < 1e15 and (x % 1 == 0 or abs(x) >= 10**digits - 1)
        return f"{x:z,.0f}" if whole else f"{x:,.{digits}g}"
    text = json.dumps(x, ensure_ascii=False)
    return text if len(text) <= LONGEST else f"{text[:LONGEST]}..."


def fitness(x: Any) -> str:
    return "none" if x is None else value(x, FITNESS_DIGITS)


def pair(a: Any, b: Any, min_digits: int = 4) -> tuple[str, str]:
    """With enough digits to tell them apart."""
    digits = next((d for d in range(min_digits, 18) if value(a, d) != value(b, d)), min_digits)
    return value(a, digits), value(b, digits)


def count(number: int, noun: str) -> str:
    return counted(number, noun) if number else f"no {noun}"


def listed(parts: Sequence[str], most: int = 12) -> str:
    parts = [*parts[:most], *[f"{len(parts) - most:,} more"] * (len(parts) > most)]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def title(run: Row) -> str:
    size = f", n = {run['n']}" if run["n"] is not None else ""
    seed = f", seed {run['seed']}" if run["seed"] is not None else ""
    return f"{run['algorithm']} on {run['problem']}{size}{seed}"


def outcome(run: Row) -> str:
    best = run["best_fitness"]
    parts = [f"made {count(run['evaluations'], 'evaluation')}"]
    reached, target = fitness(best), fitness(run["target"])
    if best is not None:
        if run["hit_at"] is None and run["target"] is not None:
            reached, target = pair(best, run["target"], FITNESS_DIGITS)
        parts.append(f"reached fitness {reached}")
    if run["hit_at"] is not None:
        parts.append(f"hit its target at evaluation {run['hit_at']:,}")
    elif run["target"] is not None:
        parts.append(f"did not hit its target of {target}")
    status = "" if run["status"] == "finished" else f" Its status is {run['status']}."
    return f"{listed(parts)}.{status}"


def rule(reason: str | None) -> str:
    return "with no reason given" if reason is None else f"by the rule {value(reason)}"


def old_and_new(change: Row) -> tuple[Any, Any]:
    old, new = (change[f"{age}_text"] for age in ("old", "new"))
    return (
        change["old_value"] if old is None else old,
        change["new_value"] if new is None else new,
    )


def setting(change: Row) -> str:
    name, (old, new) = change["name"], old_and_new(change)
    if old is None:
        return f"set {name} to {value(new)}"
    numbers = not isinstance(old, str) and not isinstance(new, str)
    verb = "raised" if numbers and new > old else "lowered" if numbers and new < old else "changed"
    return "{} {} from {} to {}".format(verb, name, *pair(old, new))


def seen(change: Row, maximize: bool | None) -> str:
    """The evidence of a change, as a sentence."""
    if change["evidence"] is None:
        return ""
    facts = json.loads(change["evidence"])
    if not change["by_controller"]:
        parts = [f"{name} = {value(fact, 8)}" for name, fact in facts.items()]
        return f"The controller saw {listed(parts, 30)}." if parts else ""
    sign = 1 if maximize else -1  # Controllers see a minimised fitness negated.
    before, after = pair(sign * facts["before"], sign * facts["after"], FITNESS_DIGITS)
    if not (children := facts["offspring"]):
        return f"The controller saw a first population whose best fitness was {before}."
    verdict = ("as good as", "better than", "worse than")[facts["trend"]]
    child = "the child" if children == 1 else f"the best of {children:,} children"
    parts = [
        f"The controller saw that in generation {facts['generation']:,} {child}, with fitness "
        f"{after}, was {verdict} the best parent, with {before}."
    ]
    if children > 1:
        parts.append(f"Children at least as good as that parent: {facts['successes']:,}.")
    if facts["best_rate"] is not None:
        parts.append(
            f"The {'best ' * (children > 1)}child had the rate {value(facts['best_rate'])}."
        )
    return " ".join(parts)


def decision(changes: Sequence[Row], maximize: bool | None) -> str:
    """Changes that were made at once, on the same evidence."""
    first = changes[0]
    child = json.loads(first["evidence"])["child"] if first["by_controller"] else None
    subject = "it" if (evidence := seen(first, maximize)) else "the controller"
    start = (
        rule(first["reason"]) if child is None else f"for child {child}, {rule(first['reason'])}"
    )
    done = listed([setting(change) for change in changes])
    return f"{evidence} {start[0].upper()}{start[1:]}, {subject} {done}.".lstrip()
