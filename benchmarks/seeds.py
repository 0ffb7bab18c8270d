"""Run the whole `verify` on many seeds, and list whatever does not pass: python benchmarks/seeds.py [COUNT]"""

import sys

import theory_checks as tc

misses = 0
for seed in range(1, 1 + int(sys.argv[1] if len(sys.argv) > 1 else 20)):
    results = tc.verify(seed=seed).results
    others = [result for result in results if result.verdict != "pass"]
    print(f"seed {seed}: {len(results) - len(others)} of {len(results)} pass", flush=True)
    for result in others:
        print(f"  {result.id}: {result.verdict}. {result.reason}", flush=True)
    misses += len(others)
sys.exit(bool(misses))
