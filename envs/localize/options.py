"""What can be set in `localize`."""

from dataclasses import dataclass

from beliefgym.errors import require_integer, require_number


@dataclass(frozen=True)
class LocalizeOptions:
    """Options of the localize world."""

    map: str = "offices"
    """`offices`, `generated:SEED`, or a ROS map_server YAML file. From Python, also a FloorPlan."""
    beams: int = 16
    """How many beams the lidar has."""
    field_of_view: float = 240.0
    """The degrees over which the beams are spread."""
    max_range: float = 4.0
    """How many metres the lidar reaches."""
    horizon: int = 300
    """The most steps in an episode."""

    def __post_init__(self) -> None:
        require_integer("beams", self.beams, 1, 4096)
        require_number("field_of_view", self.field_of_view, 1, 360)
        require_number("max_range", self.max_range, 0.5, 100)
        require_integer("horizon", self.horizon, 1, 10**9)
