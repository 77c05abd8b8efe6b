"""Playing `food-truck-observer`: watch the walk, order, and compare your guess with the model's."""

from collections.abc import Set

import numpy as np

from ..envs.campus.maps import KIND_NAMES
from ..envs.canvas import FAINT, pygame, write
from ..envs.food_truck_observer.painter import ObserverPainter
from ..envs.food_truck_observer.task import WAIT
from .campus import Board, on_panel
from .viewer import Scene, Viewer, side_by_side


class ObserverViewer(Viewer):
    painter: ObserverPainter
    keys = {"Space": "watch a step", "1, 2, …": "order that lunch"}  # noqa: RUF012
    samples = 2000
    hides_truth_from_players = True
    steps_a_second = 4

    def action(self, held: Set[int], pressed: Set[int]) -> int | None:
        orders = [
            key - pygame.K_0 for key in pressed if 0 < key - pygame.K_0 <= self.painter.view.kinds
        ]
        return orders[0] if orders else WAIT if pygame.K_SPACE in held else None

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        state, kinds = scene.state, self.painter.view.kinds
        board = Board(kinds, len(state.trucks))
        if not (shows_truth or scene.has_ended):
            board.heading("Shown when the walk is over, so that you can guess first.", FAINT)
        elif (minds := scene.samples) is not None:
            board.heading("The student's favourite (the truth is outlined)")
            board.by_kind(np.eye(kinds)[minds.favourite].mean(0), int(state.mind.favourite))
            board.heading("The rumour that the student heard of each spot")
            board.by_spot(np.eye(kinds + 1)[minds.hunches].mean(0), state.mind.hunches)

        surface, left, _ = side_by_side(
            ("The walk", on_panel(self.painter.draw(state))),
            ("What the model infers", board.surface),
            foot=44,
        )
        menu = ", ".join(f"{kind} {name}" for kind, name in enumerate(KIND_NAMES[:kinds], 1))
        order = (
            f"Ordered: {KIND_NAMES[state.order - 1]}."
            if state.order
            else f"Order the favourite: {menu}."
        )
        write(surface, order, topleft=left.topleft)
        remark = (
            "The walk is over: this is the last chance to order."
            if state.is_over and not scene.has_ended
            else "The student cannot see through buildings, and goes by rumours."
        )
        write(surface, remark, 14, FAINT, topleft=left.move(0, 24).topleft)
        return surface
