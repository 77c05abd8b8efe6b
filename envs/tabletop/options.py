"""What can be set in `tabletop`."""

from dataclasses import dataclass

from beliefgym.errors import require_integer, require_number


@dataclass(frozen=True)
class TabletopOptions:
    """Options of the tabletop world."""

    others: int = 11
    """How many things stand on the table beside the mug, up to 18, if there is room."""
    view_cost: float = 0.05
    """What moving the camera costs. A good grasp earns 1."""
    horizon: int = 12
    """The most steps in an episode."""

    def __post_init__(self) -> None:
        require_integer("others", self.others, 0, 18)
        require_number("view_cost", self.view_cost, 0.0, 1.0)
        require_integer("horizon", self.horizon, 1, 1000)
