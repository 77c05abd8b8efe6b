"""How a careful person plays with no model: probe, and take the loosest block that is safe."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ...envs.jenga.task import FIRST_PLACE, FIRST_PROBE, JengaTask, layout_of
from ...world_models.jenga.tower import USUAL_FRICTION, WEIGHT, blocks_above
from ..planner import Planner


class Notes(NamedTuple):
    touches: Float[Array, "layers 3"]
    tightness: Float[Array, "layers 3"]
    """The sum of what was felt, each over the weight that was above."""


class RuleOfThumb(Planner):
    """It remembers every reading. With nothing new to probe, it checks its favourites again."""

    task: JengaTask
    cushion: float = 3.0
    """Blocks added to the weight above, so that noise does not rule the topmost layers."""
    untried: float = 0.25
    """The tightness that it expects of a block that it has not probed."""
    tight: float = 0.3
    """Beside a block that is tighter than this, it looks for a loose one."""

    def start(self) -> Notes:
        return Notes(*jnp.zeros((2, self.task.slots // 3, 3)))

    def plan(
        self, key: PRNGKeyArray, carried: Notes, hypotheses: Any, observation: dict[str, Array]
    ) -> tuple[Notes, Array]:
        is_present, task = layout_of(observation), self.task
        is_touched = np.arange(task.slots).reshape(-1, 3) == observation["touched"]
        felt = observation["force"][0] / (USUAL_FRICTION * WEIGHT) - 1
        tightness = felt / (2 * (blocks_above(is_present)[:, None] + self.cushion))
        notes = Notes(carried.touches + is_touched, carried.tightness + is_touched * tightness)
        may_place, may_probe, may_pull = jnp.split(
            task.legal_actions(observation)[FIRST_PLACE:], [3, 3 + task.slots]
        )

        left, middle, right = is_present.T
        is_safe = jnp.stack([middle, left & right, middle], 1).ravel()
        judged = jnp.where(notes.touches > 0, notes.tightness / notes.touches.clip(1), self.untried)
        is_beside_tight = ((notes.touches > 0) & (judged > self.tight)).any(1).repeat(3)
        judged = judged.ravel()
        pull = jnp.where(may_pull, judged + 10 * ~is_safe, jnp.inf).argmin()
        # Untried blocks first: those beside a tight one, and then the middle ones.
        order = (
            jax.random.uniform(key, judged.shape)
            - np.arange(task.slots) % 3 % 2
            - 2 * is_beside_tight
        )
        again = 2 + judged + 0.02 * notes.touches.ravel()
        wanted = jnp.where(notes.touches.ravel() > 0, again, order)
        probe = jnp.where(may_probe & is_safe, wanted, jnp.inf).argmin()

        # The middle first, and then the side that balances the blocks that lie the same way.
        is_parallel = (
            np.arange(len(left)) % 2 == jnp.max(is_present.all(1) * np.arange(1, len(left) + 1)) % 2
        )
        heavy = jnp.sum(is_parallel * (1.0 * right - left))
        place = jnp.where(
            may_place, np.array([0, 100, 0]) - heavy * np.array([-1, 0, 1]), -jnp.inf
        ).argmax()
        choices = [FIRST_PLACE + place, FIRST_PROBE + probe]
        return notes, jnp.select(
            [may_place.any(), (may_probe & is_safe).any()], choices, task.first_pull + pull
        )
