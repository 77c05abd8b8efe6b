"""What can be set in `fetch`."""

from dataclasses import dataclass

from beliefgym.errors import require_integer, require_number


@dataclass(frozen=True)
class FetchOptions:
    """Options of the fetch world."""

    bystanders: int = 2
    """How many things take no part, up to 6."""
    ask_cost: float = 0.15
    """What asking which reading was meant costs. The right thing earns 1."""
    horizon: int = 3
    """The most steps in an episode. Two allow a question, and then the fetching."""

    def __post_init__(self) -> None:
        require_integer("bystanders", self.bystanders, 0, 6)
        require_number("ask_cost", self.ask_cost, 0.0, 1.0)
        require_integer("horizon", self.horizon, 1, 1000)
