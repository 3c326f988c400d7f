"""iohinspector's side of the runtime benchmark. It runs in an environment of its own."""

import json
import statistics
import sys
import time

import iohinspector as inspector

folder, lowest, highest, budget = sys.argv[1], *map(int, sys.argv[2:])
shared = {"maximization": True, "return_as_pandas": False}
targets = {"f_min": lowest, "f_max": highest, "scale_f_log": False}


def load():
    manager = inspector.DataManager()
    manager.add_folder(folder)
    return manager.load(include_meta_data=True)


def timed(job):
    seconds = []
    for _ in range(3):
        began, answer = time.perf_counter(), job()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), answer


loading, data = timed(load)
jobs = {
    "ert": lambda: inspector.aggregate_running_time(data, eval_max=budget, **targets, **shared),
    "fixed_budget": lambda: inspector.aggregate_convergence(data, **shared),
    "ecdf": lambda: inspector.get_data_ecdf(data, **targets, **shared),
}
columns = {
    "ert": ("raw_y", "ERT"),
    "fixed_budget": ("evaluations", "mean"),
    "ecdf": ("evaluations", "eaf"),
}
found = {"loading": loading}
for name, job in jobs.items():
    seconds, table = timed(job)
    found[name] = seconds, table.select("algorithm_name", *columns[name]).rows()
print(json.dumps(found))
