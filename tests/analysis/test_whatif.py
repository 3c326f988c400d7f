import json
import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evostore
from evostore.analysis.whatif import checks
from evostore.analysis.whatif.chain import Chain
from evostore.analysis.whatif.climbs import Climb
from evostore.analysis.whatif.model import Best, Model
from evostore.analysis.whatif.tally import Tally
from evostore.errors import EvostoreWarning, QueryError
from evostore.theory.exact import leadingones_time, onemax_time
from helpers import recording, spec
from reporting import packed, prose

N = 20


@pytest.fixture(scope="module")
def logs(empty_store, tmp_path_factory):
    store = evostore.open(shutil.copy(empty_store, tmp_path_factory.mktemp("whatif")))
    problems = {"name": ["onemax", "leadingones"]}
    store.run(spec(problem=problems, n=N, controller=["static", "heavy-tailed"], seeds=150))
    return store


def leadingones_with(rates, shares=(1,)):
    """`rates[f]` are those of level f, which a run visits with chance 1/2."""
    p = np.reshape(rates, (N, -1))
    return 1 + (0.5 / ((p * (1 - p) ** np.arange(N)[:, None]) @ shares / sum(shares))).sum()


def agrees(row, truth):
    """Within 1.5 times the interval, which is three standard errors."""
    estimate, low, high = row["estimate"], row["low"], row["high"]
    return high / low < 1.25 and -1.5 * (estimate - low) < truth - estimate < 1.5 * (
        high - estimate
    )


def climb(store, fitness, seed, flip=None, dtype=bool, name="mine", **options):
    """A user's own (1+1) EA on 10 bits."""
    rng, sign = np.random.default_rng(seed), 1 if options.get("maximize", True) else -1
    with recording(store, name, seed=seed, **options) as run:
        x = rng.random(10) < 0.5
        parent = run.create(x.astype(dtype), f := fitness(x))
        while not x.all():
            y = x ^ (rng.random(10) < (flip(x) if flip else 0.1))
            child = run.mutate(parent, y.astype(dtype), g := fitness(y))
            if sign * g >= sign * f or y.all():
                x, f, parent = y, g, child


def test_static_rates_agree_with_the_exact_times(logs):
    rows = logs.runs(controller="static").whatif([0.5, 1.59, 2]).to_dicts()
    exact = {"onemax": onemax_time, "leadingones": leadingones_time}
    assert len(rows) == 6
    for row in rows:
        assert agrees(row, 1 + exact[row["problem"]](N, row["c"] / N)), row


def test_mixes_and_schedules_agree_with_the_exact_times(logs):
    f, cs = np.arange(N), np.arange(1, N // 2 + 1)
    schedules = ["1 / (f + 3)", lambda f, n: 1 / (f + 3), {0: 0.15, 12: 0.05}]
    truths = [
        leadingones_with(np.tile(cs / N, N), cs**-2.0),
        leadingones_with(np.tile([0.5 / N, 4 / N], N), (3, 1)),
        *[leadingones_with(1 / (f + 3))] * 2,
        leadingones_with(np.where(f < 12, 0.15, 0.05)),
    ]
    runs = logs.runs(problem="leadingones")
    rows = runs.whatif(beta=2, mix={0.5: 3, 4: 1}, schedule=schedules).to_dicts()
    assert all(agrees(row, truth) for row, truth in zip(rows, truths, strict=True))
    assert rows[2]["estimate"] == pytest.approx(rows[3]["estimate"])


def test_the_best_rates_are_nearly_optimal_and_regret_is_the_time_beyond_theirs(logs):
    runs, least = logs.runs(problem="leadingones"), leadingones_with(1 / np.arange(1, N + 1))
    found = leadingones_with(runs.best_rates()["rate"].to_numpy())
    assert least < found < 1.05 * least
    assert agrees(runs.whatif(best=True).row(0, named=True), found)
    totals, levels = runs.regret(), runs.regret(by_level=True)
    means = runs.sql("SELECT avg(evaluations) FROM runs GROUP BY algorithm ORDER BY algorithm")
    assert totals["evaluations"].to_list() == pytest.approx(means.to_series().to_list())
    ends = levels.group_by("algorithm", maintain_order=True).last()
    assert ends["regret_so_far"].to_list() == pytest.approx(totals["regret"].to_list())
    static = totals.row(1, named=True)
    assert agrees(
        {"estimate": least + static["regret"], **{k: least + static[k] for k in ("low", "high")}},
        leadingones_with(np.full(N, 1 / N)) - found + least,
    )
    # 1/n is best at the last level, and far too low at the first.
    lost = levels.filter(algorithm=static["algorithm"])["regret"]
    assert lost[:5].sum() > 3 * abs(lost[-5:].sum())


@pytest.mark.parametrize("mutation", ["one bit", "resample", "shift"])
def test_an_algorithm_that_evaluates_no_copies_gets_no_regret(store, mutation):
    store.run(spec(problem="leadingones", controller=["static", "heavy-tailed"], seeds=60))
    rng = np.random.default_rng(0)
    for seed in range(10):
        with recording(store, problem="leadingones", seed=seed, target=N) as run:
            x = rng.random(N) < 0.5
            parent = run.create(x, f := x.cumprod().sum())
            while f < N:
                flip_count = 1 if mutation == "one bit" else rng.binomial(N, 1 / N)
                if flip_count or mutation == "shift":
                    y = x ^ (rng.permutation(N) < max(flip_count, 1))
                    child = run.mutate(parent, y, g := y.cumprod().sum())
                    if g >= f:
                        x, f, parent = y, g, child
    for table in store.runs().regret(), store.runs().regret(by_level=True):
        [row] = table.filter(algorithm="mine").to_dicts()
        assert row["regret"] is None and "unchanged copies" in row["reason"]
        assert table["regret"].null_count() == 1


def test_regret_is_never_significantly_negative(logs, monkeypatch):
    def use_slow_rates(model):
        rates = np.full(model.tally.levels, 0.5 / N)
        return Best(rates, rates < 0, model.flips(rates))

    monkeypatch.setattr(Model, "best", property(use_slow_rates))
    row = logs.runs(problem="leadingones", controller="static").regret().row(0, named=True)
    assert row["regret"] is None and "significantly faster" in row["reason"]


@pytest.mark.parametrize("c", [[0.1], [1], [8], [0.2, 1, 30]])
def test_no_mix_of_standard_rates_is_taken_to_omit_copies(c):
    rng = np.random.default_rng(0)
    for size in [10, 100, 10_000] * 30:
        flip_counts = np.bincount(rng.binomial(100, rng.choice(c, size) / 100))
        assert not checks.omits_copies(flip_counts, 100)


def test_a_lower_target_and_cut_off_runs_beside_finished_ones(store):
    store.run(spec(problem="leadingones", seeds=100))
    store.run(
        spec(problem="leadingones", controller={"name": "static", "c": 2}, budget=150, seeds=40)
    )
    assert agrees(store.runs().whatif(2).row(0, named=True), 1 + leadingones_time(N, 0.1))
    reasons = store.runs().regret()["reason"]
    assert reasons[0] is None and "cut off" in reasons[1]
    half = 1 + (0.5 / (0.1 * 0.9 ** np.arange(10))).sum()
    assert agrees(store.runs().whatif(2, target=10).row(0, named=True), half)


def test_a_recorded_loop_counts_in_either_direction_and_with_integer_genes(store, monkeypatch):
    monkeypatch.setattr("evostore.analysis.whatif.model.WIDEST", 1)  # Few runs will do.
    for seed in range(10):
        climb(store, np.sum, seed, problem="up", target=10)
        climb(store, lambda x: 10 - x.sum(), seed, dtype=int, maximize=False, target=0)
    down, up = (store.runs(maximize=m).whatif(1, target=t) for m, t in ((False, 1), (True, 9)))
    assert down["estimate"].item() == up["estimate"].item() > 0


def test_it_evaluates_no_fitness(store, tmp_path):
    marks = str(tmp_path / "calls")

    def counted(x):
        with open(marks, "a") as file:  # noqa: PTH123
            file.write(".")
        return int(x.sum())

    runs = store.run(spec(problem={"name": counted, "optimum": 6}, n=6, seeds=12), jobs=1)
    runs.whatif()
    assert (tmp_path / "calls").stat().st_size == runs.table()["evaluations"].sum()


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (spec(problem="binval", n=12, seeds=30), "weights"),
        (spec(problem="binval", n=70, seeds=3), "rounded"),
        (spec(problem="sharp-peak", n=6, seeds=30), "plateau"),
        (spec(budget=40, seeds=20), "cut off"),
        (spec(budget=1, seeds=20), "No run made a mutation"),
        (spec(seeds=5), "10 seeds"),
        (spec(seeds=12), "too few of the mutations"),
        (spec("mutation-ea", seeds=12), "no (1+1) EA"),
    ],
)
def test_refusals_say_why(store, given, reason):
    runs = store.run(given)
    [row] = runs.whatif(2).to_dicts()
    assert row["estimate"] is None and reason in row["reason"]


def test_rates_far_from_the_log_are_refused_with_the_runs_that_would_help(logs):
    runs = logs.runs(problem="leadingones", controller="static")
    rows = runs.whatif([10, 21], schedule="1 / (f + 1)")
    assert not rows["estimate"].count()
    advice = "c near 10", "at most 20", "c near 20, above all at fitness 0"
    assert all(text in reason for text, reason in zip(advice, rows["reason"], strict=True))


def test_the_log_gives_away_noise_and_biased_mutation(store):
    noise = np.random.default_rng(0)
    climb(store, lambda x: x.sum() + noise.random(), 0, problem="a", target=10)
    for seed in range(4):
        climb(store, np.sum, seed, lambda x: np.where(x, 0.001, 0.1), problem="b", target=10)
    for seed in range(2):
        climb(store, np.sum, seed, lambda x: np.repeat([0.02, 0.3], 5), problem="c", target=10)
    climb(store, np.sum, 0, problem="d")
    expected = "noisy", "favours some bits", "favours some bits", "no target"
    reasons = store.runs().whatif(1)["reason"]
    assert all(text in reason for text, reason in zip(expected, reasons, strict=True)), reasons


def test_other_engines_are_left_out_with_a_warning(store):
    alone = store.run(spec(seeds=60)).whatif(1)
    store.run(spec("mutation-ea", seeds=3))
    with pytest.warns(EvostoreWarning, match="leaves out mutation-ea"):
        assert store.runs().whatif(1).equals(alone) and alone["estimate"][0]


def chain_of(waits, algorithms=None):
    """A run for each row, which waits so many single flips at each level."""
    levels = np.arange(waits.shape[1])
    ones = np.ones_like(levels)
    facts = False, False, False
    climbs = [
        Climb(1, True, levels, np.array([ones, levels]), np.array([levels, ones, row]), *facts)
        for row in waits
    ]
    return Chain(Tally(climbs, algorithms or ["a"] * len(waits), range(len(waits))))


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_waits_without_memory_pass_and_their_own_mutations_give_their_mean(seed, levels):
    rng = np.random.default_rng(seed)
    waits = rng.geometric(rng.uniform(0.01, 0.9, levels), (300, levels))
    chain = chain_of(waits)
    assert not list(checks.faults_of_chain(chain))
    model = Model(chain, 1, 1)  # With one bit, the rate 1 flips one.
    found = model.estimate(model.flips(np.ones(levels)))
    assert found.estimate == pytest.approx(1 + waits.sum(axis=1).mean())
    error = stats.sem(waits.sum(axis=1))
    assert error < found.high - found.estimate < 3 * error


def test_hidden_state_shows_in_the_waits():
    rng, shape = np.random.default_rng(0), (200, 8)
    halves = np.arange(200)[:, None] < 100
    ordered = np.sort(rng.geometric(0.02, shape), axis=0)
    cases = {
        "changes with the time": chain_of(sum(rng.geometric(0.05, shape) for _ in range(2))),
        "foretells": chain_of(ordered),
        "under each algorithm": chain_of(
            rng.geometric(np.where(halves, 0.02, 0.03), shape), ["a"] * 100 + ["b"] * 100
        ),
    }
    for text, chain in cases.items():
        assert any(text in fault for fault in checks.faults_of_chain(chain)), text


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"c": 0}, "above 0"),
        ({"c": "2"}, "above 0"),
        ({"beta": float("nan")}, "above 0"),
        ({"mix": {}}, "maps each c"),
        ({"mix": {1: -1}}, "weight"),
        ({"schedule": 3}, "A schedule is"),
        ({"schedule": "1 / g"}, "SQL over f and n"),
        ({"schedule": "2"}, "at most 1"),
        ({"schedule": "NULL"}, "at most 1"),
        ({"schedule": lambda f: 1 / f}, "ZeroDivisionError"),
        ({"target": "all"}, "A target"),
    ],
)
def test_bad_questions_get_a_message(logs, question, message):
    with pytest.raises(QueryError, match=message):
        logs.runs("seed < 12", problem="leadingones", controller="static").whatif(**question)


def test_the_commands_print_what_the_api_gives(logs, cli):
    where = f"--store {logs.path} --where \"problem = 'onemax' AND seed < 40\" --format json"
    runs = logs.runs("seed < 40", problem="onemax")
    asked = {
        "--c 2 --beta 2 --mix 1:1,3:2 --schedule 1/n --best": runs.whatif(
            2, beta=2, mix={1: 1, 3: 2}, schedule="1/n", best=True
        ),
        "rates --target 18": runs.best_rates(18),
        "regret --by-level": runs.regret(True),
    }
    for line, table in asked.items():
        assert json.loads(cli(f"whatif {line} {where}")[1]) == table.to_dicts()
    for line in "--mix 1,2", "rates --c 1", "--by-level":
        assert cli(f"whatif {line} {where}")[0] == 2


def test_the_report_charts_the_regret(logs, monkeypatch):
    for part in "behaviour.add", "comparative._verdicts", "comparative._runtime":  # for speed
        monkeypatch.setattr(f"evostore.api.reports.{part}", lambda *_, **__: None)
    runs = logs.runs("seed < 40", problem="leadingones")
    path = runs.report("report.html")
    rows = [row for data in packed(path)["charts"][-1]["datasets"].values() for row in data]
    ends = [row["y"] for row in rows if row["x"] == N - 1 and "regret" in row]
    assert ends == pytest.approx(runs.regret()["regret"].to_list())
    assert "Against the best rates" in prose(path)
    with pytest.raises(QueryError, match="10 seeds"):
        runs.only(runs.table().filter(pl.col("seed") < 3)["run_id"]).plot("regret")


def test_runs_that_select_by_another_value_than_their_true_fitness_are_refused(store):
    problem = {"name": lambda x: 2 * x.sum(), "true_fitness": lambda x: x.sum(), "optimum": 20}
    found = store.run(spec(problem=problem, seeds=2), jobs=1).whatif(1, target=15)
    assert found["estimate"].item() is None
    assert "true_fitness decides its hits" in found["reason"].item()
