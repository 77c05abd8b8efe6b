"""Where an episode's campus comes from, and how it appears in observations."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jaxtyping import Array, Int, PRNGKeyArray

from beliefgym.errors import InputError

from ...world_models import Struct, static
from ...world_models.campus.layout import Campus, Cell, sample_campus
from ...world_models.campus.trucks import Trucks
from .maps import ANY, TextMap, load_map
from .options import CampusOptions

MAX_PLAN_VALUES = 80_000_000
_WORTH_A_SIDE = 2.0
"""A truck of one level higher is worth crossing the campus and back: a look can pay, or not."""
_STEPS_A_SIDE = 6


class Grounds(Struct):
    kinds: int = static()
    shape: tuple[int, int] = static()
    """Rows and columns of the grid. A generated campus may fill only a corner of it."""
    side: int = static()
    """Of the unshifted campus."""
    size: int
    """The side of a generated campus."""
    trucks: Int[Array, " spots"]
    """Each spot's content, or `ANY`."""
    given: tuple[Campus, Cell] | None
    """The campus and the start, if they are not generated."""

    @classmethod
    def of(cls, options: CampusOptions, least_grid: int = 0) -> Self:
        kinds = options.kinds and int(options.kinds)
        if options.campus is None:
            size, spots = int(options.size), int(options.spots)
            shape = max(size, least_grid), max(size, least_grid)
            return cls(kinds or spots + 1, shape, size, size, jnp.full(spots, ANY, jnp.int32), None)
        return cls.on(load_map(options.campus, kinds))

    @classmethod
    def on(cls, text_map: TextMap) -> Self:
        walls, spots, trucks, start, kinds = text_map
        given, side = (jax.jit(Campus.of)(walls, spots), jnp.asarray(start)), max(walls.shape)
        return cls(kinds, walls.shape, side, side, jnp.asarray(trucks), given)  # type: ignore[arg-type]

    @property
    def spots(self) -> int:
        return len(self.trucks)

    @property
    def level_worth(self) -> float:
        """In steps."""
        return _WORTH_A_SIDE * self.side

    @property
    def longest_walk(self) -> int:
        return _STEPS_A_SIDE * max(self.shape)

    def sample(self, key: PRNGKeyArray) -> tuple[Campus, Cell, Trucks]:
        campus_key, truck_key = jax.random.split(key)
        campus, start = self.given or sample_campus(
            campus_key, self.shape[0], self.size, self.spots
        )
        drawn = jax.random.randint(truck_key, (self.spots,), 0, self.kinds + 1, jnp.int32)
        return campus, start, jnp.where(self.trucks == ANY, drawn, self.trucks)

    def campus_spaces(self) -> dict[str, spaces.Space]:
        """Those of `observed`."""
        extent = np.array(self.shape[::-1])
        return {
            "walls": spaces.Box(0, 1, self.shape, np.int8),
            "sight": spaces.Box(0, 1, (self.spots, *self.shape), np.int8),
            "spots": spaces.Box(0, np.tile(extent, (self.spots, 1)), dtype=np.int32),
            "position": spaces.MultiDiscrete(extent, np.int32),
        }

    def contents_space(self, extra: int = 0) -> spaces.Space:
        return spaces.MultiDiscrete([self.kinds + 1 + extra] * self.spots, np.int32)


def observed(campus: Campus, cell: Cell) -> dict[str, Array]:
    return {**campus._asdict(), "position": cell}


def campus_in(observation: dict[str, Array]) -> Campus:
    return Campus(
        observation["walls"] > 0, observation["spots"], observation["sight"].astype(float)
    )


def require_plannable(shape: tuple[int, ...], spots: int, views: int) -> None:
    """Refuse a campus whose plan, with so many views of each spot, would not fit in memory."""
    if (values := shape[0] * shape[1] * views**spots) > MAX_PLAN_VALUES:
        raise InputError(
            f"A plan for {shape[1]} by {shape[0]} cells and {spots} spots would hold {values:,} "
            f"values, and the limit is {MAX_PLAN_VALUES:,}. Choose fewer spots, kinds or cells."
        )
