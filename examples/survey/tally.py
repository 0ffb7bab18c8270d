"""Group the saved scipy fits by verdict, by the scale of the counterexample and by what scipy alone confirmed."""

from collections import defaultdict

from fits import FITS
from saved import confirmation, matching, parser_for, results

options, groups = parser_for(__doc__).parse_args(), defaultdict(list)
for name in matching(FITS, options.patterns):
    for result in results(options.out / name):
        labels = [result["claim"], result["verdict"]]
        if result["verdict"] == "fail":
            path = confirmation(options.out / name, result)
            labels.append(path.read_text(encoding="utf-8").partition(":")[0] if path.exists() else "NOT CONFIRMED")
            labels.append("at scale 1" if result["counterexample"]["parameters"].get("scale", 1) == 1 else "rescaled")
        groups["; ".join(labels)].append(name.removeprefix("fit-"))
for label, names in sorted(groups.items()):
    print(f"{label} ({len(names)}): {', '.join(names)}")
