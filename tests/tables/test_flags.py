import pytest
from cyclopts import App

from cliquewise.api.printing import print_columns
from cliquewise.cli.table_flags import TableFlags
from cliquewise.errors import CliquewiseError
from cliquewise.tables.encode import encode_table


def options_of(*words):
    app = App()

    @app.default
    def command(*, table: TableFlags = TableFlags()):  # noqa: B008
        return table.options()

    function, bound, _ = app.parse_args(words, exit_on_error=False)
    return function(*bound.args, **bound.kwargs)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("", {}),
        ("--no-header --dayfirst --decimal , --skip 0", {"header": False, "dayfirst": True, "decimal": ",", "skip": 0}),
        ("--na -99,- --na .", {"na": ["-99", "-", "."]}),
        ("--na=", {"na": []}),
        ('--exclude a,"b,c" --exclude d', {"exclude": ["a", "b,c", "d"]}),
        ("--type label --bins 3", {"types": "label", "bins": 3}),
        (
            "--type a=b=text --bins a=3 --bins b=1,2.5 --bins c=18,",
            {"types": {"a=b": "text"}, "bins": {"a": 3, "b": ["1", "2.5"], "c": ["18"]}},
        ),
        ("--no-merge-case --min-count 0", {"merge_case": False, "min_count": 0}),
    ],
)
def test_flags_become_options(words, options):
    assert options_of(*words.split()) == options


def test_settings_for_all_and_for_some_do_not_mix():
    with pytest.raises(CliquewiseError, match="not both"):
        options_of("--bins", "3", "--bins", "a=4")


def test_dry_run(capsys):
    table = encode_table({"id": range(30), "\x1bv": ["a", "b", None] * 10, "n": [n / 2 for n in range(30)]}, {})
    print_columns(table.columns, table.rows)
    assert capsys.readouterr().out.splitlines() == [
        "30 rows; 2 of 3 columns go into the model.",
        "",
        "column  kind     states  gaps  treatment",
        "id      integer       -     0  left out: identifiers or free text",
        "\\x1bv   text          2    10  labels kept",
        "n       number        5     0  5 bins of equal count",
    ]
