"""One core, in this process, by processor time."""

import time
from functools import cache
from pathlib import Path

import numpy as np

import theory_checks as tc
from benchmarks.speed import peers

REPLICATIONS = 200_000
NORMAL = tc.iid("norm", loc=peers.MEAN, scale=peers.SD)


def seconds(work, repeats=5):
    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(repeats))


@cache
def peer_seconds():
    """For one replication."""
    times = {
        "vectorised numpy": seconds(lambda: peers.vectorised(REPLICATIONS)) / REPLICATIONS,
        "monte_carlo_test": seconds(lambda: peers.monte_carlo_test(REPLICATIONS)) / REPLICATIONS,
        "a Python loop": seconds(lambda: peers.loop(20_000), 2) / 20_000,
        "SimDesign": (peers.r_seconds(Path(__file__).with_name("peers.R"), 20_000) or 0) / 20_000,
    }
    return {name: x for name, x in times.items() if x}


def against_peers(ours, replications):
    return ", ".join(f"{replications * theirs / ours:,.1f} × {name}" for name, theirs in peer_seconds().items())


def studied(method, model, target):
    return seconds(
        lambda: tc.study(method, model=model, target=target, n=peers.N, replications=REPLICATIONS, workers=0)
    )


def replications():
    ours = studied(peers.estimates, NORMAL, lambda loc, scale: (loc, scale**2, scale))
    yield "the speed of a batched study on one core (x̄, S², S; n = 12)", against_peers(ours, REPLICATIONS)


def precision():
    """The peers' time for our Monte Carlo error is scaled from theirs, which falls as 1/√R."""

    def sd(x, axis=-1):
        return x.std(axis, ddof=1)

    def audit():
        # S is biased by 0.11 sd. The tolerance spares a confirmation, which is not what is being measured.
        call = {"model": NORMAL, "target": "std", "n": peers.N, "tolerance": 0.3, "points": 1, "workers": 0}
        return tc.audit(sd, claims=["unbiased"], **call)

    error = audit().to_frame(measures=True).set_index("name").loc["bias", "mcse"]
    plain = (peers.vectorised(REPLICATIONS)[2].std() / error) ** 2
    yield f"the speed to a Monte Carlo error of {error:.1g} in the bias of S", against_peers(seconds(audit), plain)


def overhead():
    def first(x):
        return x[0]

    def generate(rng, n):
        return rng.normal(peers.MEAN, peers.SD, n)

    def by_hand():
        rng = np.random.default_rng(0)
        return np.array([first(generate(rng, peers.N)) for _ in range(REPLICATIONS)])

    theirs = seconds(by_hand)
    for name, model in {"tc.iid": NORMAL, "tc.model": tc.model(generate)}.items():
        ours = studied(first, model, peers.MEAN)
        measured = f"{ours / theirs:.2f} × ({1e6 * ours / REPLICATIONS:.1f} µs a call)"
        yield f"a call of a plain function under `{name}`, against a hand-written loop", measured
