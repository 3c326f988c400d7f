"""What each column of a table means: what the user says, else what its name does."""

import re
from collections.abc import Iterable

from evostore.errors import LogError, unknown
from evostore.formats.logs import Reading

Roles = dict[str, list[str]]  # the columns that play each
_NAMES = {
    "algorithm": "algorithm_name alg algo alg_id algid optimizer optimiser optimizer_name solver "
    "method",
    "problem": "problem_name function function_name func benchmark",
    "function_id": "func_id funcid fid problem_id",
    "n": "dim dimension dimensions n_var n_variables",
    "instance": "instance_id iid",
    "experiment": "",
    "run": "run_id run_number repetition rep repeat replicate trial",
    "seed": "random_seed",
    "evaluation": "evaluations evals eval n_eval n_evals nfev fes fevals num_evaluations "
    "function_evaluations",
    "spent": "nevals",
    "generation": "gen n_gen iteration iter",
    "fitness": "value y raw_y f fx f_x objective score best best_fitness best_so_far best_value "
    "best_y best_f fbest loss cost error regret reward",
    "budget": "",
    "run_length": "",
    "target": "",
    "optimum": "",
    "resolution": "",
    "stop_reason": "",
    "source_sample": "",
    "maximize": "maximise maximization maximisation direction",
    "parameter": "mutation_rate crossover_rate sigma step_size lambda",
}
ROLE_OF = {name: role for role, names in _NAMES.items() for name in (role, *names.split())}
ROLES = list(_NAMES)
SEVERAL = "algorithm", "problem", "n", "run", "fitness", "parameter"
MAXIMIZED = dict.fromkeys(("loss", "cost", "error", "regret"), False) | {"reward": True}
# The best of a generation, as DEAP's logbooks call it, by whether higher is better.
EXTREMES = {
    True: ("max", "max_fitness", "fitness_max"),
    False: ("min", "min_fitness", "fitness_min"),
}


class NoLog(LogError):
    """A table has nothing that looks like a fitness, or like a time."""


def plain(name: str) -> str:
    """`Best Fitness` and `bestFitness` are `best_fitness`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def is_known(name: str, reading: Reading) -> bool:
    given = (plain(own) for names in reading.columns.values() for own in names)
    return plain(name) in {*ROLE_OF, *EXTREMES[True], *EXTREMES[False], *given}


def assign(names: list[str], preset: Roles, reading: Reading) -> Roles:
    """A role that the user gave a value has no column."""
    given = {role: [_find(name, names) for name in own] for role, own in reading.columns.items()}
    roles = {role: own for role, own in (preset | given).items() if role not in reading.values}
    settled = {*roles, *reading.values}
    if settled & {"evaluation", "spent"}:  # Each stands for the other.
        settled |= {"evaluation", "spent"}
    taken = {name for own in roles.values() for name in own}
    for name in (name for name in names if name not in taken):
        if (role := ROLE_OF.get(plain(name))) and role not in settled:
            roles.setdefault(role, []).append(name)
    if "fitness" not in roles:
        roles["fitness"] = _extreme(names, reading)
    for role, own in roles.items():
        if len(own) > 1 and role not in (*given, *preset, "run", "parameter"):
            options = " or ".join(f"--column {_quoted(f'{role}={name}')}" for name in own)
            raise LogError(f"Its {role} may be {' or '.join(own)}. Pass {options}.")
    return {role: own for role, own in roles.items() if own}


def _find(name: str, names: list[str]) -> str:
    alike = [name] if name in names else [own for own in names if plain(own) == plain(name)]
    if len(alike) != 1:
        raise LogError(unknown("column", name, names[:50]))
    return alike[0]


def _extreme(names: list[str], reading: Reading) -> list[str]:
    def among(options: Iterable[str]) -> list[str]:
        return [name for name in names if plain(name) in options]

    if among(EXTREMES[True] + EXTREMES[False]) and (
        own := among(EXTREMES[reading.direction(None)])
    ):
        return own
    listed = ", ".join(names[:50])[:500]
    raise NoLog(f"Which column is the fitness? Pass --column fitness=NAME. It has: {listed}.")


def _quoted(option: str) -> str:
    return option if re.fullmatch(r"[\w=.-]+", option) else repr(option)
