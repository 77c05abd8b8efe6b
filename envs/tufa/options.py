"""What can be set in `tufa`."""

from dataclasses import dataclass

from beliefgym.errors import require_integer, require_number


@dataclass(frozen=True)
class TufaOptions:
    """Options of the tufa world."""

    words: int = 8
    """How many are taught in an episode."""
    ask_cost: float = 0.1
    """What asking about an object costs. A word earns 1, less a quarter for each mistake."""
    horizon: int | None = None
    """The most steps in an episode. Five for each word, if none is given."""

    def __post_init__(self) -> None:
        require_integer("words", self.words, 1, 1000)
        require_number("ask_cost", self.ask_cost, 0.0, 1.0)
        if self.horizon is not None:
            require_integer("horizon", self.horizon, 1, 10**6)
