"""The learners that prove something, and the certificate."""

import cliquewise as cw
from benchmarks.measuring import alone, row, sized, table, timed
from benchmarks.samples import density_array

# Junctor took 25 s and 121 s for the first two, on a machine of the same kind.
JOBS = (
    ("nltcs", 16, {"method": "exact", "score": "bic", "treewidth": 2}),
    ("nltcs", 16, {"method": "exact", "score": "bic", "treewidth": 4}),
    ("baudio", 20, {"method": "exact", "score": "bic", "treewidth": 2}),
    ("nltcs", 16, {"method": "ilp", "score": "bic", "treewidth": 2, "time_limit": 60}),
    ("baudio", 100, {"method": "windmill", "treewidth": 2, "score": "entropy"}),
    ("baudio", 20, {"method": "windmill", "treewidth": 3, "score": "entropy"}),
    ("baudio", 100, {"score": "bic", "certify": True, "treewidth": 2}),
    ("plants", 69, {"score": "bic", "certify": True, "treewidth": 4}),
)


def _run_job(name: str, columns: int, options: dict) -> tuple[str, str, float]:
    cells = density_array(name)[:, :columns]
    cw.learn(cells[:500, :7], **options)  # loads the kernels
    model, seconds = timed(cw.learn, cells, **options)
    search = model.search
    proven = "" if search.upper_bound is None else f"within {1 - search.gain / search.upper_bound:.1%}"
    return (
        f"{search.score:,.{4 if search.score_name == 'entropy' else 1}f}",
        "optimal" * search.optimal or proven,
        seconds,
    )


def run() -> None:
    table("data", "columns", "options", "score", "proven", "seconds", "peak, MB")
    for name, columns, options in sized(JOBS, JOBS[::4]):
        figures, peak = alone(_run_job, name, columns, options)
        row(name, columns, f"`{', '.join(f'{key}={value!r}' for key, value in options.items())}`", *figures, peak)
