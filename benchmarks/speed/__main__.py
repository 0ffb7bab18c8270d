"""Time theory-checks beside its peers, in one run: python -m benchmarks.speed [NAME]...

Every figure is a ratio or a time from this run, so use a quiet machine. SimDesign is included if Rscript has it.
"""

import os
import platform
import sys

from threadpoolctl import threadpool_limits

from benchmarks.speed import calls, commands, reading, studies, throughput

STUDIES = {
    "replications": throughput.replications,
    "precision": throughput.precision,
    "overhead": throughput.overhead,
    "study": studies.processor_time,
    "study-workers": studies.with_workers,
    "study-scripts": studies.whole_scripts,
    "study-memory": studies.memory,
    "estimates": reading.estimates,
    "r": reading.r_calls,
    "slow-fits": calls.slow_fits,
    "efficiency": calls.efficiency,
    "workers": commands.workers,
    "verify": commands.verify,
    "start-up": commands.start_up,
    "install": commands.install,
    "scaling": commands.scaling,
    "entry-points": commands.entry_points,
}

if unknown := set(sys.argv[1:]) - STUDIES.keys():
    sys.exit(f"Unknown study {', '.join(unknown)}. The choices are: {', '.join(STUDIES)}.")
threadpool_limits(1)
print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
print("| work | measured |\n|---|---|")
for name in sys.argv[1:] or STUDIES:
    for row in STUDIES[name]():
        print("|", " | ".join(row), "|", flush=True)
