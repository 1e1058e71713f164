"""Run the named benchmarks, or all, each in a process of its own, and print Markdown."""

import os
import subprocess
import sys

PARTS = (
    "learning",
    "growth",
    "waiting",
    "startup",
    "inference",
    "reading",
    "codes",
    "loading",
    "reporting",
    "searching",
    "optima",
    "thinning",
    "likelihood",
    "prediction",
    "recovery",
    "probabilities",
    "arrows",
    "estimating",
    "surety",
    "groups",
    "answers",
    "forests",
    "skips",
    "pooling",
    "surprises",
    "mixtures",
    "wide",
    "long",
    "explaining",
    "synthetic",
    "leaks",
    "privacy",
    "neighbours",
    "large",
    "shopping",
    "remote",
    "streams",
)

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]).difference(PARTS):
        sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from {', '.join(PARTS)}.")
    if not os.path.isdir(os.environ.get("CLIQUEWISE_DATA", "")):
        sys.exit("Set CLIQUEWISE_DATA to the folder of public data that docs/benchmarks.md describes.")
    # Left to itself, numpy's BLAS picks the best kernel for the processor.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    failed = False
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}", flush=True)
        command = [sys.executable, "-W", "ignore", "-c", f"from benchmarks.{part} import run; run()"]
        failed |= subprocess.run(command, env=environment, check=False).returncode != 0
    sys.exit(failed)
