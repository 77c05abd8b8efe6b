"""What can be set on `tower`."""

from dataclasses import dataclass

from beliefgym.errors import require_integer, require_number


@dataclass(frozen=True)
class TowerOptions:
    """Options of the tower world."""

    blocks: int = 10
    """The usual number of blocks, from 3 to 12. Most towers are within two of it."""
    look_cost: float = 0.03
    """What another viewpoint costs. A sure and right answer earns 1."""
    horizon: int = 4
    """Steps in an episode. Four allow a look from every side, and then an answer."""

    def __post_init__(self) -> None:
        require_integer("blocks", self.blocks, 3, 12)
        require_number("look_cost", self.look_cost, 0.0, 1.0)
        require_integer("horizon", self.horizon, 1, 1000)
