"""Playing `food-truck`: you walk, and an observer reads your mind as you go."""

from collections.abc import Set
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from beliefgym.errors import InputError

from ..agents.food_truck_observer.updater import (
    Guesses,
    Planned,
    make_reader,
    read_first,
    read_next,
)
from ..envs.campus.maps import KIND_NAMES
from ..envs.canvas import FAINT, pygame, write
from ..envs.food_truck.painter import FoodTruckPainter
from ..envs.food_truck.task import FoodTruckTask
from ..envs.food_truck_observer.task import RATIONALITY, make_model
from ..world_models import Evidence, make_key
from ..world_models.campus.layout import EAST, EAT, NORTH, SOUTH, STAY, WEST
from ..world_models.campus.observer import NO_MOVE, Given, given_at_start
from .campus import Board, on_panel
from .viewer import Scene, Viewer, side_by_side

_KEYS = {
    pygame.K_LEFT: WEST,
    pygame.K_RIGHT: EAST,
    pygame.K_DOWN: SOUTH,
    pygame.K_UP: NORTH,
    pygame.K_SPACE: STAY,
    pygame.K_RETURN: EAT,
}


class _Notes(NamedTuple):
    trail: Int[np.ndarray, "steps 2"]
    last_seen: Int[np.ndarray, " spots"]
    start: Given
    given: Given
    belief: Planned
    guesses: Guesses


class FoodTruckViewer(Viewer):
    painter: FoodTruckPainter
    keys = {"← ↑ → ↓": "walk", "Space": "wait", "Enter": "eat"}  # noqa: RUF012
    hides_truth_from_players = True
    steps_a_second = 4

    def __init__(self, painter: FoodTruckPainter, nominal_task: FoodTruckTask) -> None:
        super().__init__(painter, nominal_task)
        assert isinstance(painter.task, FoodTruckTask)
        self.grounds, self.step_cost = painter.task.grounds, 1 / painter.task.best_meal
        # People stray more than the simulated student does.
        try:
            self.reader = make_reader(make_model(self.grounds).replace(rationality=RATIONALITY / 2))
        except InputError as error:
            raise InputError(
                f"This is too large for the observer that play shows. {error}"
            ) from None

    def action(self, held: Set[int], pressed: Set[int]) -> int | None:
        return next((_KEYS[key] for key in (*pressed, *held) if key in _KEYS), None)

    def take_notes(self, scene: Scene, notes: _Notes | None, action: int | None) -> _Notes:
        state, in_view, key = scene.state, scene.observation["in_view"], make_key(scene.step)
        if notes is None:
            given = given_at_start(state.campus, state.cell, state.trucks, False)
            belief, guesses = read_first(self.reader, key, Evidence(given, NO_MOVE))
            return _Notes(state.cell[None], in_view, given, given, belief, jax.device_get(guesses))
        move = action if action == EAT or (state.cell != notes.trail[-1]).any() else STAY
        belief, guesses = read_next(
            self.reader, key, notes.belief, Evidence(notes.given, int(move or STAY))
        )
        has_seen = notes.given.has_seen | state.is_in_view
        return _Notes(
            np.vstack([notes.trail, state.cell]),
            np.where(state.is_in_view, in_view, notes.last_seen),
            notes.start,
            notes.given._replace(trucks=state.trucks, cell=state.cell, has_seen=has_seen),
            belief,
            jax.device_get(guesses),
        )

    def glimpse(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        trucks = scene.state.trucks if shows_truth else scene.observation["in_view"]
        return on_panel(self.painter.draw_with(scene.state, trucks, scene.state.cell[None]))

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        state, notes, kinds = scene.state, scene.notes, self.grounds.kinds
        shows_truth |= scene.has_ended
        campus = self.painter.draw_with(
            state, state.trucks if shows_truth else notes.last_seen, notes.trail
        )
        board = Board(kinds, self.grounds.spots)
        if scene.samples is not None:
            board.heading("The student's belief about each spot")
            board.by_spot(
                np.eye(kinds + 1)[scene.samples].mean(0), state.trucks if shows_truth else None
            )
        board.heading("An observer's guess at the student's favourite")
        board.by_kind(notes.guesses.favourite, int(state.taste.argmax()))
        board.heading("Its guess at what the student first believed")
        # The observer sees every truck, and its guesses would give the unseen ones away.
        is_shown = shows_truth | (notes.last_seen <= kinds)
        board.by_spot(notes.guesses.after_looking(notes.start).beliefs * is_shown[:, None], None)

        surface, left, _ = side_by_side(
            ("The truth" if shows_truth else "What the student has seen", on_panel(campus)),
            ("Beliefs", board.surface),
            foot=44,
        )
        pays = ", ".join(
            f"{KIND_NAMES[kind]} {state.taste[kind]:.2f}" for kind in np.argsort(-state.taste)
        )
        write(surface, f"A meal pays: {pays}.", topleft=left.topleft)
        costs = f"A step costs {self.step_cost:.3f}. Eating away from a truck pays nothing."
        write(surface, costs, 14, FAINT, topleft=left.move(0, 24).topleft)
        return surface
