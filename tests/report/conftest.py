import itertools
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import Error, sync_playwright

import cliquewise as cw

_VISITS = itertools.count()

AWKWARD = [
    "</script>",
    "<img src=x onerror=alert(1)>",
    "\"double\" 'single'",
    "back\\slash \\N \\n \\",
    "שלום עולם",
    "<!--<script>",
    "&amp; {{ 7*7 }} ]]>",
    '"]; n0 -- n9 [label="',
    "__proto__",
]


@pytest.fixture(scope="session")
def awkward_names():
    return AWKWARD


@pytest.fixture(scope="session")
def awkward_table():
    """Each column copies the one before it nine times in ten. Names and labels all look like markup."""
    rng, labels = np.random.default_rng(0), np.array(AWKWARD[:5])
    table, states = {}, rng.integers(0, 5, 600)
    for name in AWKWARD:
        states = np.where(rng.random(600) < 0.9, states, rng.integers(0, 5, 600))
        table[name] = labels[states]
    return table


@pytest.fixture(scope="session")
def awkward(awkward_table):
    return cw.learn(awkward_table, method="greedy", bootstrap=4)


@pytest.fixture(scope="session")
def findings(awkward, awkward_table):
    tree = cw.fit(awkward_table, awkward.edges[:3])
    sweep = cw.sweep(awkward_table, method="greedy", widths=[0, 1])
    return [sweep, cw.check(awkward, awkward_table), cw.compare(tree, awkward, awkward_table)]


@pytest.fixture(scope="session")
def full_report(awkward, findings, tmp_path_factory):
    """A network's report with every part."""
    path = tmp_path_factory.mktemp("pages") / "report.html"
    awkward.draw(path, results=findings)
    return path


@pytest.fixture(scope="session")
def ratings():
    """Five scales of five items, of which the last is reversed, and a sex that goes with the first item."""
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(5, 1500)) + 0.4 * rng.normal(size=1500)
    items = {}
    for scale, trait in zip("ACENO", traits):
        for at in range(1, 6):
            feeling = (trait + rng.normal(size=1500)) * (-1 if at == 5 else 1)
            items[f"{scale}{at}"] = np.digitize(feeling, [-1.2, 0, 1.2]) + 1
    items["sex"] = np.where(items["A1"] + rng.normal(size=1500) > 2.5, "male", "female")
    return items


@pytest.fixture(scope="session")
def questionnaire(ratings, tmp_path_factory):
    """The default model of the ratings, from an SPSS file that labels two of them."""
    import pandas as pd
    import pyreadstat

    path = tmp_path_factory.mktemp("survey") / "ratings.sav"
    labels = {"A1": "Gets on with <b>strangers</b>", "A2": "Comforts others"}
    pyreadstat.write_sav(pd.DataFrame(ratings), path, column_labels=labels)
    return cw.learn(path, max_cells=5000)


@pytest.fixture(scope="session")
def questionnaire_page(questionnaire, tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "questionnaire.html"
    questionnaire.draw(path)
    return path


@pytest.fixture(scope="session")
def leaky_audit(ratings):
    """Of rows that are new but for some copies."""
    table = pl.DataFrame(ratings).select("sex", "A1", "A2", "C1", "E1", "N1", "O1", pay=np.arange(1500) ** 2 % 1499 / 7)
    return cw.audit(table[:300], table[200:500])


@pytest.fixture(scope="session")
def audit_page(leaky_audit, tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "audit.html"
    leaky_audit.draw(path)
    return path


@pytest.fixture(scope="session")
def segments(ratings):
    return cw.learn_mixture({name: ratings[name] for name in ("C1", "A1", "A2", "A3", "sex")}, classes=3)


@pytest.fixture(scope="session")
def segments_page(segments, tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "segments.html"
    segments.draw(path)
    return path


# A wider scope would have pytest reorder the modules, and start each browser again for every page.
@pytest.fixture(params=["full_report", "audit_page", "segments_page"])
def any_page(request):
    """Each kind of page that the library writes. All must suit phones, paper, screen readers and Firefox."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def chain():
    """A chain v0, v1, ... whose links grow weaker along it."""

    def make(count):
        names, odds = [f"v{at}" for at in range(count)], np.linspace(9, 1.5, count - 1)
        return cw.from_factors([(pair, [[same, 1], [1, same]]) for pair, same in zip(itertools.pairwise(names), odds)])

    return make


@pytest.fixture(scope="session")
def random_model():
    """Factors on random sets of variables: a graph with cycles, several parts and, if asked, cells of zero."""

    def make(seed, count=9, factors=8, zeros=0.0):
        rng = np.random.default_rng(seed)
        cards = rng.integers(2, 5, count)
        scopes = [[at] for at in range(count)] + [rng.choice(count, rng.integers(2, 4), False) for _ in range(factors)]
        tables = [rng.random(cards[scope]) * (rng.random(cards[scope]) >= zeros) for scope in scopes]
        for table in tables:
            table.flat[0] = 0.5  # so that something is possible
        return cw.from_factors([([f"v{at}" for at in scope], table) for scope, table in zip(scopes, tables)])

    return make


@pytest.fixture(scope="session")
def chromium():
    """The path of the machine's own Chromium, or None for Playwright's, which is downloaded where it can be.

    The headless shell, which is also Playwright's choice, takes two thirds of the whole browser's time.
    """
    found = map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"])
    if program := os.environ.get("CLIQUEWISE_CHROMIUM") or next(filter(None, found), None):
        return program
    try:
        install = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
        subprocess.run(install, check=True, capture_output=True, timeout=300)
        with sync_playwright() as playwright:
            playwright.chromium.launch().close()  # it may lack system libraries
    except (subprocess.SubprocessError, Error):
        pytest.skip(
            "Chromium is not installed, and Playwright could not set one up. To test the report page, install it "
            "(apt-get install chromium), or set CLIQUEWISE_CHROMIUM to its path."
        )


# For a module and no longer, because Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def tabs(browser):
    """Pages that a module's tests take in turn, since a new one costs more than most tests; and what went wrong."""
    troubles = []

    @cache
    def tab(phone, _number):
        context = browser.new_context(offline=True, has_touch=phone, is_mobile=phone)
        context.set_default_timeout(20_000)
        context.on("console", lambda message: troubles.append(message.text))
        context.on("weberror", lambda event: troubles.append(event.error))
        context.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        context.on("request", lambda request: troubles.append(request.url.partition("#")[0]))
        return context.new_page()

    return tab, troubles


@pytest.fixture
def visit(tabs, tmp_path):
    """Open a file, or draw a model and open that. Any console message, script error, dialog or request fails the test.

    `phone` is a small screen that takes touches.
    """
    tab, troubles = tabs
    addresses = []
    troubles.clear()

    def draw_and_open(model, suffix=".html", width=1280, phone=False, **options):
        path = model if isinstance(model, Path) else tmp_path / f"{len(addresses)}{suffix}"
        if path is not model:
            model.draw(path, **options)
        page = tab(phone, len(addresses))
        page.set_viewport_size({"width": 390, "height": 720} if phone else {"width": width, "height": 850})
        page.emulate_media(media="null", color_scheme="null", forced_colors="null")
        addresses.append(f"{path.as_uri()}?{next(_VISITS)}")  # a new address, so that no state is restored
        page.goto(addresses[-1])
        return page

    yield draw_and_open
    assert [each for each in troubles if each not in addresses] == []
