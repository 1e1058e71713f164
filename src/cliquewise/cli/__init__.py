"""The `cliquewise` command. Results go to standard output; progress, notices and errors to standard error."""

import atexit
import errno
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App, Group, Parameter

import cliquewise
from cliquewise.cli import commands
from cliquewise.cli.guard import guarded
from cliquewise.errors import CliquewiseError, Notice
from cliquewise.runtime.progress import announce
from cliquewise.runtime.text import printable

_COMMANDS = {
    "Learn a model": "learn update join split",
    "Read and test its links": "show draw independent differences",
    "Ask and predict": "query tabulate predict estimate explain impute recommend score",
    "Make rows": "sample synthesize audit",
    "Judge a model": "check compare sweep",
    "Take it elsewhere": "convert sql solve compile",
}


def _app() -> App:
    app = App(
        name="cliquewise",
        help="Learn which columns of a table depend on which, and answer probabilistic questions exactly.",
        version=cliquewise.__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for place, (title, names) in enumerate(_COMMANDS.items()):
        group = Group(title, sort_key=place)
        for order, name in enumerate(names.split()):
            command = getattr(importlib.import_module(f"{commands.__name__}.{name}"), name)
            app.command(guarded(command), group=group, sort_key=order)
    return app


def _show_warning(message: Any, *details: Any) -> None:
    announce(f"Note: {printable(message)}")


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # the process is ours, and what its imports make is never garbage
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # it would start threads that we never let it use
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal has its own encoding. A file or a pipe gets UTF-8, in which no label is lost.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", Notice)
        warnings.showwarning = _show_warning  # type: ignore[assignment]
        try:
            _app()(arguments)
            sys.stdout.flush()
        except CliquewiseError as error:
            announce(f"Error: {printable(error)}")
            sys.exit(1)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would flush again at exit
            if error.errno != errno.EPIPE:  # whoever closed the pipe has what they wanted
                announce(f"Error: Cannot write {printable(error.filename or 'the output')}: {error.strerror}.")
                sys.exit(1)
