"""The claims of "Observing the population dynamics in GE by means of the intrinsic dimension"."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from evostore.api.store import Store
from evostore.studies.claims import Claim, Findings
from evostore.studies.dimension_figure import figure
from evostore.studies.estimates import difference, mean

LAST = 50  # generations
FAMILIES = {"klandscapes": "k", "parity": "b"}  # and the setting that makes each harder


@dataclass(frozen=True)
class Size:
    levels: tuple[int, ...]  # the values of k and of b
    runs: int = 5
    population: int = 500


QUICK, FULL = Size(levels=(3, 5, 7)), Size(levels=(3, 4, 5, 6, 7))


def study(store: Store, size: Size, jobs: int | None) -> Findings:
    parts = [measure(store, size, f, level, jobs) for f in FAMILIES for level in size.levels]
    curves = pl.concat(parts)
    title = (
        f"Intrinsic dimension in grammatical evolution: k and b in {list(size.levels)}, "
        f"{size.runs} runs each, {size.population} individuals, {LAST} generations"
    )
    claims = [*on_dimension(curves), *on_diversity(curves, size), *on_hardness(curves, size)]
    return Findings(title, claims, figure(curves, size.runs))


def measure(store: Store, size: Size, family: str, level: int, jobs: int | None) -> pl.DataFrame:
    """One problem's runs: a row for each generation of each, with every curve as a column."""
    # Seeds of its own: problems that shared them would share their initial populations.
    first = 1000 * (100 * [*FAMILIES].index(family) + level)
    spec = {
        "name": "dimension",
        "seeds": range(first, first + size.runs),
        "budget": size.population * (LAST + 1),
        "stop_at_target": False,
        "engine": {"name": "ge", "population_size": size.population},
        "problem": {"name": family, FAMILIES[family]: level},
    }
    runs = store.run(spec, jobs)
    # All curves of these runs have the same rows, in the same order.
    genomes, phenotypes = runs.diversity(), runs.phenotype_diversity()
    return runs.fitness().select(
        "run_id",
        "generation",
        "best",
        family=pl.lit(family),
        level=level,
        genomes=genomes["unique_fraction"],
        phenotypes=phenotypes["unique_phenotype_fraction"],
        synonyms=genomes["unique_fraction"] / phenotypes["unique_phenotype_fraction"],
        twonn=runs.intrinsic_dimension("twonn_paper")["dimension"],
        participation=runs.intrinsic_dimension("participation")["dimension"],
    )


def at(curves: pl.DataFrame, column: str, generation: int) -> pl.Series:
    """A value from each run that has one."""
    return curves.filter(generation=generation)[column].drop_nulls()


def rise(curves: pl.DataFrame, column: str, start: int, end: int) -> pl.Series:
    """The change within each run that has both values."""
    before, after = (curves.filter(generation=g)[column] for g in (start, end))
    return (after - before).drop_nulls()


def recovery(curves: pl.DataFrame, column: str) -> pl.Series:
    """The rise since the generation in which these runs' mean diversity is lowest."""
    means = curves.group_by("generation").agg(pl.mean("genomes"))
    return rise(curves, column, means.sort("genomes", "generation")["generation"][0], LAST)


def on_dimension(curves: pl.DataFrame) -> Iterator[Claim]:
    parity, landscapes = curves.filter(family="parity"), curves.filter(family="klandscapes")
    for start, reading in (0, "in the initial population"), (1, "after one generation"):
        yield Claim(
            f"ID starts near 1, {reading}",
            "about 1",
            f"TWO-NN in generation {start}",
            mean(at(curves, "twonn", start)),
            above=0.5,
            below=1.5,
        )
        yield Claim(
            f"ID ends higher than it is {reading}",
            "always higher",
            f"rise of TWO-NN from generation {start} to {LAST}",
            mean(rise(curves, "twonn", start, LAST)),
            above=0,
        )
    yield Claim(
        "ID rises faster where diversity falls faster",
        "rapidly, otherwise slowly",
        "rise of TWO-NN from generation 1 to 10, Parity less KLandscapes",
        difference(rise(parity, "twonn", 1, 10), rise(landscapes, "twonn", 1, 10)),
        above=0,
    )
    yield Claim(
        "ID levels off late in a run",
        "roughly steady",
        f"rise of TWO-NN from generation 30 to {LAST}, Parity",
        mean(rise(parity, "twonn", 30, LAST)),
        above=-0.25,
        below=0.25,
    )
    yield Claim(
        "The initial population spans fewer dimensions than the last",
        'low ID, of "poor quality"',
        f"rise of the participation ratio from generation 0 to {LAST}",
        mean(rise(curves, "participation", 0, LAST)),
        above=0,
    )


def on_diversity(curves: pl.DataFrame, size: Size) -> Iterator[Claim]:
    parity, landscapes = curves.filter(family="parity"), curves.filter(family="klandscapes")
    yield Claim(
        "Diversity starts near 1",
        "about 1",
        "unique fraction in generation 0",
        mean(at(curves, "genomes", 0)),
        above=0.95,
    )
    yield Claim(
        "Diversity falls, even on KLandscapes",
        "decreases",
        "rise of the unique fraction from generation 0 to 5, KLandscapes",
        mean(rise(landscapes, "genomes", 0, 5)),
        below=0,
    )
    yield Claim(
        "Diversity falls faster on Parity",
        "very rapid, against slower",
        "unique fraction in generation 5, Parity less KLandscapes",
        difference(at(parity, "genomes", 5), at(landscapes, "genomes", 5)),
        below=0,
    )
    low, high = min(size.levels), max(size.levels)
    for family, setting in FAMILIES.items():
        stalled, name = curves.filter(family=family, level=low), f"{setting} = {low}"
        yield Claim(
            f"Diversity recovers once fitness stalls, at {name}",
            "inverts the trend",
            f"rise of the unique fraction from its low to generation {LAST}",
            mean(recovery(stalled, "genomes")),
            above=0,
        )
        yield Claim(
            f"Genomes with one phenotype fill the population meanwhile, at {name}",
            "believed, not measured",
            "rise of distinct genomes per distinct phenotype over the same generations",
            mean(recovery(stalled, "synonyms")),
            above=0,
        )
    yield Claim(
        "Diversity recovers less while fitness still improves",
        "when fitness ceases to improve",
        f"rise of the unique fraction from its low, k = {high} less k = {low}",
        difference(*(recovery(landscapes.filter(level=k), "genomes") for k in (high, low))),
        below=0,
    )


def on_hardness(curves: pl.DataFrame, size: Size) -> Iterator[Claim]:
    low, high = min(size.levels), max(size.levels)
    for family, setting in FAMILIES.items():
        small, large = (curves.filter(family=family, level=level) for level in (low, high))
        yield Claim(
            f"A smaller {setting} is easier",
            "easier",
            f"final best fitness, {setting} = {low} less {setting} = {high}",
            difference(at(small, "best", LAST), at(large, "best", LAST)),
            below=0,
        )
