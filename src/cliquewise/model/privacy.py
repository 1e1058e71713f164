"""The guarantee that a private model carries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Privacy:
    """The model is (epsilon, delta)-differentially private, for one row or one subject added or removed."""

    epsilon: float
    delta: float
    rho: float  # the budget in zero-concentrated privacy
    public: tuple[str, ...]  # a phrase for each thing that the guarantee takes as known
    subject: str | None = None  # the column that says whose row it is
    subject_rows: int = 1  # the most rows of one subject that were used

    @property
    def claim(self) -> str:
        """The guarantee in one sentence."""
        unit = "one row" if self.subject is None else f"one subject, by {self.subject!r}"
        return f"Differentially private for {unit}, with epsilon {self.epsilon:g} and delta {self.delta:g}."

    @property
    def sentences(self) -> list[str]:
        """The guarantee, what it rests on, and what it does to the model."""
        sentences = [self.claim, f"Taken as public: {'; '.join(self.public)}."]
        if self.subject is not None:
            rows = "one row" if self.subject_rows == 1 else f"up to {self.subject_rows:,} rows"
            sentences.append(f"Each subject gave {rows}.")
        sentences.append("Every count has noise, and a missing link may be one that the budget could not pay for.")
        return sentences
