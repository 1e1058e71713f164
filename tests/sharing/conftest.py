import pytest


@pytest.fixture(autouse=True, scope="module")
def little_effort():
    """What is tested here must hold however well the mixture fits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cliquewise.synthesis.drawing._CARE", 0.02)
        patch.setattr("cliquewise.synthesis.drawing._MOST_IN_A_PILOT", 5000)
        yield
