"""A study that resamples a 160 MB global DataFrame: its time on two workers against `workers=0`, and its memory.

Run it as `python benchmarks/speed/global_data.py`. The DataFrame is a script's global, so it is sent to the workers.
"""

import threading
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

import theory_checks as tc

DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(2_000_000, 10)), columns=list("abcdefghij"), copy=False)


def resample_rows(rng, n):
    return DATA.iloc[rng.integers(len(DATA), size=n)]


def estimate_mean(sample):
    return sample["a"].mean()


def estimate_regression_mean(sample):
    return sample["a"].mean() - 0.1 * (sample["b"].mean() - DATA["b"].iloc[:1000].mean())


def record_peak_memory(peak_bytes, finished):
    caller = psutil.Process()
    while not finished.wait(0.05):
        for process in [caller, *caller.children(recursive=True)]:
            with suppress(psutil.Error):
                peak_bytes[process.pid] = max(peak_bytes.get(process.pid, 0), process.memory_info().rss)


def measure_study(worker_count):
    """Return the seconds, and the peak resident megabytes of each process."""
    peak_bytes = {}
    finished = threading.Event()
    threading.Thread(target=record_peak_memory, args=[peak_bytes, finished]).start()
    began = time.perf_counter()
    methods = {"mean": estimate_mean, "regression": estimate_regression_mean}
    model = tc.model(resample_rows)
    tc.study(methods, model=model, target=DATA["a"].mean(), n=[50, 200, 1000], replications=2000, workers=worker_count)
    finished.set()
    return time.perf_counter() - began, [round(size / 1e6) for size in peak_bytes.values()]


if __name__ == "__main__":
    print(f"The DataFrame takes {DATA.memory_usage().sum() / 1e6:.0f} MB.")
    inline_seconds, inline_memory = measure_study(0)
    worker_seconds, worker_memory = measure_study(2)
    print(f"workers=0: {inline_seconds:.1f} s; peak MB {inline_memory}")
    print(f"workers=2: {worker_seconds:.1f} s; peak MB of the caller and each descendant {worker_memory}")
    print(f"ratio: {worker_seconds / inline_seconds:.2f}")
