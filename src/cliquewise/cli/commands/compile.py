from cliquewise.cli.common import Threads
from cliquewise.runtime.progress import announce
from cliquewise.runtime.threads import thread_limit


def compile(*, threads: Threads = None) -> None:
    """Compile the usual jobs for this processor now, as for a container image, so that they start at once."""
    from cliquewise.api.compiling import compile_ahead

    announce("Compiling for this processor.")
    with thread_limit(threads):
        compile_ahead()
    announce("Compiled.")
