"""`learn`: table in, model out."""

import inspect
import textwrap
from typing import Any

from cliquewise.api.building import training_data
from cliquewise.api.network import MarkovNetwork
from cliquewise.api.options import search_options, split_options
from cliquewise.inference.compiled import CompiledModel
from cliquewise.privacy.settings import PrivacySettings, privacy_settings, refuse_unsafe
from cliquewise.training.train import train


def learn(data: Any, **options: Any) -> MarkovNetwork:
    """Learn a Markov network: a graph to read, and a junction forest that answers questions exactly.

    Parameters
    ----------
    data
        A path, a frame, a 2-D array, an `SQLTable`, a model, or an object that gives marginals.
    {search options}
    **table_options
        `weights`, `missing`, `bins` and the other options for reading a table.
    """
    privacy, options = privacy_settings(options)
    settings, table_options = split_options(options, list(PrivacySettings.declared()))
    if privacy is None:
        record = train(training_data(data, settings.memory_limit), table_options, settings)
    else:
        from cliquewise.privacy.train import release

        refuse_unsafe(options)
        record = release(data, table_options, settings, privacy).record
    return MarkovNetwork(CompiledModel(record, settings.memory_limit))


def _spell_out_options() -> None:
    """Let `help` and editors list each option, from the place where it is declared."""
    signature = inspect.signature(learn)
    keywords = []
    lines = []
    for name, declared in (search_options() | PrivacySettings.declared()).items():
        keywords.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declared.default))
        choices = f" One of {', '.join(map(repr, declared.choices))}." if declared.choices else ""
        lines += [name, textwrap.indent(textwrap.fill(declared.help + choices, 100), "    ")]
    data, rest = signature.parameters.values()
    learn.__signature__ = signature.replace(parameters=[data, *keywords, rest.replace(name="table_options")])  # type: ignore[attr-defined]
    learn.__doc__ = (inspect.getdoc(learn) or "").replace("{search options}", "\n".join(lines))


_spell_out_options()
