from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import cliquewise as cw
from cliquewise.api.outputs import as_polars, write_frame, write_rows
from cliquewise.cli.common import (
    AsJson,
    GivenTexts,
    Memory,
    ModelPath,
    ResultOutput,
    print_json,
    print_table,
    split_names,
)

if TYPE_CHECKING:
    import numpy as np

    from cliquewise.api.network import MarkovNetwork


def query(
    model: ModelPath,
    /,
    *variables: str,
    given: GivenTexts = None,
    do: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    only: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    most_likely: bool = False,
    informative: bool = False,
    interval: float | None = None,
    by: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    output: ResultOutput = None,
    as_json: AsJson = False,
    memory_limit: Memory = None,
) -> None:
    """Print the exact posterior of a variable, the joint posterior of several, or every variable's own.

    Parameters
    ----------
    variables
        What to ask about.
    do
        In a network with arrows, set variables from outside: NAME=VALUE.
    only
        Evidence for a model of baskets: these items, and none of the others that are not asked about.
    most_likely
        Print only the most likely joint state.
    informative
        Rank the unobserved variables by what each would tell about the one variable named.
    interval
        Also print an interval for each probability, such as 0.95. It holds the errors of sampling and of the model.
    by
        Print the conditional table, with a row for each state of these variables.
    """
    from cliquewise.api.typed_evidence import parse_given, with_interventions

    network = cw.load(model, memory_limit=memory_limit)
    network = with_interventions(network, do) if do else network
    names, evidence = split_names(network, list(variables)), parse_given(network, given)
    if only:
        present = parse_given(network, [f"{item}=true" for item in split_names(network, only)])
        items = [name for name, states in network.states.items() if states == (False, True) and name not in names]
        evidence = dict.fromkeys(items, False) | present | evidence
    if (interval or by) and (informative or most_likely or not names or (by and (evidence or interval))):
        raise cw.CliquewiseError("--interval and --by each need variables to ask about; --by takes no other question.")
    if by:
        print_table(as_polars(network.conditional(names, split_names(network, by))), output, False, as_json)
    elif informative:
        if len(names) != 1 or most_likely:
            raise cw.CliquewiseError("--informative takes exactly one variable, and does not go with --most-likely.")
        ranking = network.most_informative(names[0], evidence)
        _print_pairs(
            ranking,
            "nats",
            output,
            as_json,
            {"variable": "nats"} | {name: f"{nats:.4f}" for name, nats in ranking.items()},
        )
    elif most_likely:
        best = network.most_likely(names or None, evidence)
        _print_pairs(
            best,
            "state",
            output,
            as_json,
            {name: "(missing)" if label is None else label for name, label in best.items()},
        )
    else:
        _print_posteriors(network, names, evidence, interval, output, as_json)


def _print_pairs(values: dict[str, Any], title: str, output: Path | None, as_json: bool, shown: dict[str, Any]) -> None:
    from cliquewise.api.printing import print_pairs

    if output:
        write_rows([{"variable": name, title: value} for name, value in values.items()], output)
    elif as_json:
        print_json(values)
    else:
        print_pairs(shown)


def _over_states_of(posterior: "cw.Distribution", prior: "cw.Distribution") -> "np.ndarray":
    """The prior's table. It is among those asked, so it has 0 for the last state that a skipped question gains."""
    import numpy as np

    return np.pad(prior.table, [(0, ours - its) for ours, its in zip(posterior.table.shape, prior.table.shape)])


def _print_posteriors(
    network: "MarkovNetwork",
    names: list[str],
    evidence: dict[str, Any],
    interval: float | None,
    output: Path | None,
    as_json: bool,
) -> None:
    from cliquewise.api.printing import posterior_chart

    def ask(given: dict[str, Any], **more: Any) -> list[cw.Distribution]:
        if names:
            return [network.query(names, given, **more)]
        return [answer for name, answer in network.marginals(given).items() if name not in evidence]

    posteriors = ask(evidence, **({"interval": interval} if interval else {}))
    pairs = [(posterior, _over_states_of(posterior, prior)) for posterior, prior in zip(posteriors, ask({}))]
    if output and names:
        write_frame(pairs[0][0].to_frame(), output, raw=False)
    elif output:
        cells = [(each.variables[0], *item) for each, _ in pairs for item in each.items()]
        write_rows([dict(zip(("variable", "state", "probability"), cell)) for cell in cells], output)
    elif as_json:
        answers = [
            {
                "variables": posterior.variables,
                "states": list(posterior),
                "posterior": posterior.table.ravel().tolist(),
                "prior": prior.ravel().tolist(),
                **{end: list(values.values()) for end in ("low", "high") if (values := getattr(posterior, end))},
            }
            for posterior, prior in pairs
        ]
        print_json({"answers": answers, "log_evidence": network.log_evidence(evidence)})
    else:
        print(*(posterior_chart(posterior, prior if evidence else None) for posterior, prior in pairs), sep="\n\n")
