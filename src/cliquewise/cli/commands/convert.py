from pathlib import Path

import cliquewise as cw
from cliquewise.cli.common import Memory, ModelPath


def convert(model: ModelPath, output: Path, /, *, memory_limit: Memory = None) -> None:
    """Write a model in another format.

    Parameters
    ----------
    output
        Its extension picks the format: .json, .bif, .xmlbif, .bifxml, .xml, .net or .uai, with .gz after it if wanted.
    """
    from cliquewise.export.formats.registry import check_writable

    check_writable(output)
    cw.load(model, memory_limit=memory_limit).save(output)
