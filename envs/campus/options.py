"""What can be set in the two food-truck worlds."""

from dataclasses import dataclass

from beliefgym.errors import InputError, require_integer, require_number


@dataclass(frozen=True)
class CampusOptions:
    """Options of the food-truck world."""

    campus: str | None = None
    """`classic`, `gap`, `no-gap`, a map's text, or its file. By default, a new one each episode."""
    size: int = 12
    """The side of a generated campus, in cells."""
    spots: int = 3
    """How many parking spots a generated campus has."""
    kinds: int | None = None
    """How many kinds of truck there are: one more than spots, if none is given."""
    horizon: int | None = None
    """The most steps in an episode: by default, enough to cross the grid six times."""

    def __post_init__(self) -> None:
        require_integer("size", self.size, 6, 64)
        require_integer("spots", self.spots, 1, 5)
        if self.kinds is not None:
            require_integer("kinds", self.kinds, 2, 8)
        if self.horizon is not None:
            require_integer("horizon", self.horizon, 1, 10**9)
        if self.campus is not None and (self.size, self.spots) != (
            CampusOptions.size,
            CampusOptions.spots,
        ):
            raise InputError("A campus that is given has its own size and spots. Leave those out.")


@dataclass(frozen=True)
class ObserverOptions(CampusOptions):
    """Options of the food-truck-observer world."""

    informed: bool = False
    """The student knows where every truck is, which leaves plain goal inference."""
    change_rate: float = 0.0
    """The chance a step that the student's taste changes. The observer knows it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("change_rate", self.change_rate, 0, 0.5)
        if not isinstance(self.informed, bool):
            raise InputError(f"informed must be True or False, not {self.informed!r}.")
