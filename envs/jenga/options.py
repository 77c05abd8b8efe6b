"""What can be set in `jenga`."""

from dataclasses import dataclass

from beliefgym.errors import require_choice, require_integer


@dataclass(frozen=True)
class JengaOptions:
    """Options of the jenga world."""

    layers: int = 18
    """Of three blocks each, in the new tower: from 4 to 24."""
    players: int = 1
    """With 2 they take turns, and whoever topples the tower loses."""
    sight: str = "image"
    """`image`, or the cheaper `poses`."""
    probes: int = 3
    """How many blocks may be probed in a turn."""
    horizon: int = 600
    """The most steps in an episode. A turn takes from two to six."""

    def __post_init__(self) -> None:
        require_integer("layers", self.layers, 4, 24)
        require_integer("players", self.players, 1, 2)
        require_choice("sight", self.sight, ["image", "poses"])
        require_integer("probes", self.probes, 0, 100)
        require_integer("horizon", self.horizon, 1, 10**9)
