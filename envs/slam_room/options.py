"""What can be set in `slam-room`."""

from dataclasses import dataclass

from beliefgym.errors import require_integer, require_number


@dataclass(frozen=True)
class SlamRoomOptions:
    """Options of the slam-room world."""

    rooms: int = 4
    """How many rooms, of about 4 m each, lie along a side of the building."""
    beams: int = 64
    """How many beams the lidar has."""
    field_of_view: float = 270.0
    """The degrees over which the beams are spread."""
    max_range: float = 4.0
    """How many metres the lidar reaches."""
    horizon: int | None = None
    """The most steps in an episode: 30 for each room, if none is given."""

    def __post_init__(self) -> None:
        require_integer("rooms", self.rooms, 2, 16)
        require_integer("beams", self.beams, 16, 1440)
        require_number("field_of_view", self.field_of_view, 30, 360)
        require_number("max_range", self.max_range, 1, 30)
        if self.horizon is not None:
            require_integer("horizon", self.horizon, 1, 10**9)
