from typing import TYPE_CHECKING, Any

import cliquewise as cw
from cliquewise.cli.common import AsJson, GivenTexts, Memory, ModelPath, print_json, split_names

if TYPE_CHECKING:
    from cliquewise.api.network import MarkovNetwork


def query(
    model: ModelPath,
    /,
    *variables: str,
    given: GivenTexts = None,
    most_likely: bool = False,
    informative: bool = False,
    as_json: AsJson = False,
    memory_limit: Memory = None,
) -> None:
    """Print the exact posterior of a variable, the joint posterior of several, or every variable's own.

    Parameters
    ----------
    variables
        What to ask about.
    most_likely
        Print only the most likely joint state.
    informative
        Rank the unobserved variables by what each would tell about the one variable named.
    """
    from cliquewise.api.typed_evidence import parse_given

    network = cw.load(model, memory_limit=memory_limit)
    names, evidence = split_names(network, list(variables)), parse_given(network, given)
    if informative:
        if len(names) != 1 or most_likely:
            raise cw.CliquewiseError("--informative takes exactly one variable, and does not go with --most-likely.")
        ranking = network.most_informative(names[0], evidence)
        _print_pairs(ranking, as_json, {"variable": "nats"} | {name: f"{nats:.4f}" for name, nats in ranking.items()})
    elif most_likely:
        best = network.most_likely(names or None, evidence)
        _print_pairs(best, as_json, {name: "(missing)" if label is None else label for name, label in best.items()})
    else:
        _print_posteriors(network, names, evidence, as_json)


def _print_pairs(values: dict[str, Any], as_json: bool, shown: dict[str, Any]) -> None:
    from cliquewise.api.printing import print_pairs

    if as_json:
        print_json(values)
    else:
        print_pairs(shown)


def _print_posteriors(network: "MarkovNetwork", names: list[str], evidence: dict[str, Any], as_json: bool) -> None:
    from cliquewise.api.printing import posterior_chart

    def ask(given: dict[str, Any]) -> list[cw.Distribution]:
        if names:
            return [network.query(names, given)]
        return [answer for name, answer in network.marginals(given).items() if name not in evidence]

    pairs = list(zip(ask(evidence), ask({})))
    if as_json:
        answers = [
            {
                "variables": posterior.variables,
                "states": list(posterior),
                "posterior": posterior.table.ravel().tolist(),
                "prior": prior.table.ravel().tolist(),
            }
            for posterior, prior in pairs
        ]
        print_json({"answers": answers, "log_evidence": network.log_evidence(evidence)})
    else:
        print(*(posterior_chart(posterior, prior if evidence else None) for posterior, prior in pairs), sep="\n\n")
