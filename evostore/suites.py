"""A benchmark problem's identity and fitness scale, for specs, adapters and imports alike.

Every route stores ioh's `raw_y`: the value before an instance shifts and scales it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

# As the ioh package spells them, so that logs of every format meet on one problem.
NAMES = {
    "pbo": """OneMax LeadingOnes Linear OneMaxDummy1 OneMaxDummy2 OneMaxNeutrality OneMaxEpistasis
        OneMaxRuggedness1 OneMaxRuggedness2 OneMaxRuggedness3 LeadingOnesDummy1 LeadingOnesDummy2
        LeadingOnesNeutrality LeadingOnesEpistasis LeadingOnesRuggedness1 LeadingOnesRuggedness2
        LeadingOnesRuggedness3 LABS IsingRing IsingTorus IsingTriangular MIS NQueens
        ConcatenatedTrap NKLandscapes""",
    "bbob": """Sphere Ellipsoid Rastrigin BuecheRastrigin LinearSlope AttractiveSector StepEllipsoid
        Rosenbrock RosenbrockRotated EllipsoidRotated Discus BentCigar SharpRidge DifferentPowers
        RastriginRotated Weierstrass Schaffers10 Schaffers1000 GriewankRosenbrock Schwefel
        Gallagher101 Gallagher21 Katsuura LunacekBiRastrigin""",
}
MAXIMIZES = {"pbo": True, "bbob": False}
# Our own problems that ioh has too. Its raw values are ours, on every instance.
IOH_IDS = {("onemax", True): 1, ("leadingones", True): 2}


class ProblemIdentity(NamedTuple):
    name: str
    maximize: bool  # the direction of the raw value
    optimum: float | None  # on the raw scale
    suite: str | None


def identify_problem(
    name: str, function_id: int | None, n: int | None, maximize: bool, suite: str | None = None
) -> ProblemIdentity:
    """The problem that ioh, or a log, describes by these arguments.

    A suite fixes the direction of its raw values. ioh states that of the transformed ones, which is
    the opposite for CEC2013 and after `invert()`.
    """
    if name.startswith(("CEC2013", "CEC2022")):  # Their raw value is the distance to the optimum.
        return ProblemIdentity(name, False, None, name[:7].lower())
    if (suite or "").lower() == "sbox":  # It reuses BBOB's names for other functions.
        return ProblemIdentity(f"SBOX{name}", False, None, "sbox")
    for known, maximizes in MAXIMIZES.items():
        if function_id is not None and problem_name(known, function_id).lower() == name.lower():
            if n and IOH_IDS.get((name.lower(), maximizes)) == function_id:
                return ProblemIdentity(name.lower(), maximizes, float(n), known)
            return ProblemIdentity(name, maximizes, None, known)
    return ProblemIdentity(name, maximize, None, None)


def problem_name(suite: str | None, function: int) -> str:
    names = NAMES.get((suite or "").lower(), "").split()
    if 1 <= function <= len(names):
        return names[function - 1]
    return f"{suite}-f{function}" if suite else f"f{function}"


def find_reversal(points: Sequence[tuple[float, float]]) -> bool | None:
    """Whether ioh's `transformed_y` falls as `raw_y` rises, or None if these pairs hide it."""
    finite = [point for point in points if all(map(math.isfinite, point))]
    for raw, transformed in finite:
        if raw != finite[0][0]:
            return (raw > finite[0][0]) != (transformed > finite[0][1])
    if finite and abs(finite[0][0]) == abs(finite[0][1]):  # `invert()` negates a zero too.
        return math.copysign(1, finite[0][0]) != math.copysign(1, finite[0][1])
    return None


def compute_raw_fitness(raw_y: float, transformed_y: float, y: float, maximize: bool) -> float:
    """`raw_y`, made worse by the constraints' penalty, which ioh adds to `y` alone."""
    if y == transformed_y:
        return raw_y
    return raw_y - abs(y - transformed_y) if maximize else raw_y + abs(y - transformed_y)
