"""Run a peer that lives in R."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl


def in_r(script: str, table: pl.DataFrame) -> pl.DataFrame | None:
    """The script reads the frame `d`, and leaves one in `out`. None if `Rscript` is not on the path."""
    if not shutil.which("Rscript"):
        return None
    with TemporaryDirectory() as folder:
        table.write_csv(Path(folder, "in.csv"))
        whole = f'd <- read.csv("in.csv", na.strings="")\n{script}\nwrite.csv(out, "out.csv", row.names=FALSE)'
        Path(folder, "peer.R").write_text(whole)
        subprocess.run(["Rscript", "peer.R"], cwd=folder, check=True, capture_output=True)
        return pl.read_csv(Path(folder, "out.csv"), infer_schema_length=None)
