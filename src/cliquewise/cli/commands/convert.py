from pathlib import Path

import cliquewise as cw
from cliquewise.api.outputs import check_outputs
from cliquewise.cli.common import Memory, ModelPath


def convert(model: ModelPath, output: Path, /, *, merge: bool = False, memory_limit: Memory = None) -> None:
    """Write a model in another format.

    Parameters
    ----------
    output
        Its extension picks the format: .json, .bif, .xmlbif, .bifxml, .xml, .net or .uai, with .gz after it if wanted.
    merge
        Make one network of a sectioned one.
    """
    check_outputs(model=output)
    loaded = cw.load(model, memory_limit=memory_limit)
    (loaded.merge() if merge and isinstance(loaded, cw.SectionedNetwork) else loaded).save(output)
