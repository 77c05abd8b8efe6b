"""Playing `jenga` with the mouse, alone or against an agent, with the agent's beliefs as hints."""

from collections.abc import Set
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from ..envs.canvas import BAD, GOOD, INK, PAPER, Colour, blend, pygame, write
from ..envs.jenga.painter import JengaPainter, Viewpoint
from ..envs.jenga.task import FIRST_PLACE, FIRST_PROBE, LOOK, JengaState
from ..world_models.blocks import Boxes
from ..world_models.jenga.tower import open_layer
from .jenga_films import Film, film_of_move, with_ghosts
from .viewer import Scene, Viewer

_SIZE = 960, 720
_SAFE, _RISKY = np.array([0.25, 0.8, 0.45]), np.array([0.9, 0.22, 0.2])
_GHOST, _GLOW = (0.62, 0.8, 1.0), np.array([0.45, 0.7, 1.0])
_DRAG_PIXELS = 5
"""A button that moves farther than this while it is down turns the view, and clicks nothing."""


class _Notes(NamedTuple):
    state: JengaState
    boxes: Boxes
    """Then the table, and then a ghost in each slot where the held block may go."""
    slots: Int[np.ndarray, " blocks"]
    colours: Float[np.ndarray, "boxes 3"]
    risks: Float[np.ndarray, " slots"] | None
    felt: dict[int, float]
    """The last force read at each slot."""
    film: Film | None


class JengaViewer(Viewer):
    painter: JengaPainter
    keys = {  # noqa: RUF012
        "Drag": "orbit",
        "Click": "probe or place",
        "Right click": "pull",
        "H": "hints",
    }
    samples = 128
    steps_a_second = 30
    window_size = 1000, 800
    hides_truth_from_players = True

    _viewpoint, _shows_hints, _has_dragged = Viewpoint(), False, False
    _mouse: tuple[int, int] | None = None
    _pressed_at: tuple[int, int] = 0, 0
    _shown: Any = None
    _wanted: int | None = None

    def handle(self, event: pygame.Event, scene: Scene) -> bool:
        azimuth, elevation, zoom = self._viewpoint
        if event.type == pygame.KEYDOWN and event.key == pygame.K_h:
            self._shows_hints = not self._shows_hints
        elif event.type == pygame.MOUSEWHEEL:
            zoom = float(np.clip(zoom * 1.1**event.y, 0.5, 3.0))
        elif event.type == pygame.MOUSEBUTTONDOWN:
            self._pressed_at, self._has_dragged = event.pos, False
        elif event.type == pygame.MOUSEMOTION:
            self._mouse = event.pos
            if any(event.buttons):
                self._has_dragged |= (
                    np.hypot(*np.subtract(event.pos, self._pressed_at)) > _DRAG_PIXELS
                )
                azimuth, elevation = (
                    azimuth - event.rel[0] / 150,
                    float(np.clip(elevation + event.rel[1] / 250, 0.02, 1.3)),
                )
        elif event.type == pygame.MOUSEBUTTONUP and not self._has_dragged:
            self._mouse = event.pos
            self._wanted = self._clicked(scene, event.button)
        else:
            return False
        self._viewpoint = Viewpoint(azimuth, elevation, zoom)
        return True

    def action(self, held: Set[int], pressed: Set[int]) -> int | None:
        wanted, self._wanted = self._wanted, None
        return wanted

    def is_agents_step(self, scene: Scene) -> bool:
        # A person can turn the view freely, so the camera that feeds the hints is moved for them.
        return bool(scene.observation["player"] == 1 or scene.observation["action_mask"][LOOK])

    def frames(self, scene: Scene) -> int:
        film, was_probed = scene.notes.film, scene.observation["touched"] < self.painter.task.slots
        return len(film.frames) + 1 if film else 1 + 7 * int(was_probed)

    def take_notes(self, scene: Scene, notes: _Notes | None, action: Any) -> _Notes:
        from ..agents.jenga.risk import pull_risks  # which imports Flax: the glimpse comes first

        state, touched = scene.state, int(scene.observation["touched"])
        boxes, slots, colours = self.painter.staged(state)
        may_place = scene.observation["action_mask"][FIRST_PLACE:FIRST_PROBE] > 0
        boxes, colours = (
            with_ghosts(boxes, state.stack.tower, may_place),
            np.vstack([colours, *[_GHOST] * 3]),
        )
        risks = None if scene.samples is None else np.ravel(pull_risks(scene.samples))
        felt = (notes.felt if notes else {}) | {touched: float(scene.observation["force"][0])}
        if notes is None:
            # Here, on the worker, so that the window never waits for the compiler.
            self.painter.view(boxes, colours, self._viewpoint, 0.3, _SIZE)
        film = film_of_move(self.painter, state if notes is None else notes.state, state)
        # A click that came while this step was under way was meant for the last scene.
        self._wanted = None
        return _Notes(state, boxes, slots, colours, risks, felt, film)

    def glimpse(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        return self.painter.draw(scene.state)

    def draw(self, scene: Scene, shows_truth: bool) -> pygame.Surface:
        notes: _Notes = scene.notes
        film, boxes, colours = notes.film, notes.boxes, notes.colours.copy()
        is_filming = film is not None and (
            scene.frame < len(film.frames) or bool(notes.state.stack.has_fallen)
        )
        pointed, blocks = None if is_filming else self._pointed(notes), len(notes.slots)
        if is_filming:
            assert film is not None
            boxes, colours[: blocks + 1] = (
                film.frames[min(scene.frame, len(film.frames) - 1)],
                film.colours,
            )
        slots = film.slots if film and is_filming else notes.slots
        if notes.risks is not None and (shows_truth or self._shows_hints) and not is_filming:
            is_free = (
                scene.observation["action_mask"][self.painter.task.first_pull + slots, None] > 0
            )
            hints = _SAFE + np.sqrt(notes.risks[slots, None]) * (_RISKY - _SAFE)
            colours[:blocks] += 0.62 * is_free * (hints - colours[:blocks])
        is_lit = np.arange(len(colours)) == pointed
        is_lit[:blocks] |= (slots == scene.observation["touched"]) & (
            scene.frame + 1 < self.frames(scene)
        )
        colours[is_lit] += 0.6 * (_GLOW - colours[is_lit])

        height = self.painter.height_of(notes.state)
        surface, self._shown = self.painter.view(boxes, colours, self._viewpoint, height, _SIZE)
        self._write_status(surface, scene)
        if pointed is not None and pointed < blocks:
            self._write_label(surface, notes, int(slots[pointed]), shows_truth)
        return surface

    def _pointed(self, notes: _Notes) -> int | None:
        """The box under the mouse in the last picture, unless it is the table."""
        if (
            self._mouse is None
            or self._shown is None
            or not pygame.Rect((0, 0), _SIZE).collidepoint(self._mouse)
        ):
            return None
        box = int(np.asarray(self._shown)[self._mouse[::-1]])
        return None if box in (-1, len(notes.slots)) else box

    def _clicked(self, scene: Scene, button: int) -> int | None:
        notes, is_busy = scene.notes, scene.frame + 1 < self.frames(scene) and scene.notes.film
        box, firsts = (
            self._pointed(notes),
            {pygame.BUTTON_LEFT: FIRST_PROBE, pygame.BUTTON_RIGHT: self.painter.task.first_pull},
        )
        if box is None or button not in firsts or is_busy or scene.observation["player"] == 1:
            return None
        ghost = box - len(notes.slots) - 1
        action = FIRST_PLACE + ghost if ghost >= 0 else firsts[button] + int(notes.slots[box])
        return action if scene.observation["action_mask"][action] else None

    def _write_status(self, surface: pygame.Surface, scene: Scene) -> None:
        state, players = scene.notes.state, self.painter.task.players
        mover = f"Player {scene.observation['player'] + 1}" if players > 1 else ""
        if state.stack.has_fallen:
            doing = f"{mover} toppled it" if mover else "It fell"
        elif open_layer(state.stack.tower.is_present) == state.stack.tower.layers:
            doing = "It can go no higher"
        else:
            doing = (
                "Place it in a blue space"
                if state.is_holding
                else f"Probes left: {state.probes_left}"
            )
            doing = f"{mover}. {doing}" if mover else doing
        card = pygame.Rect(14, 14, 300, 112)
        pygame.draw.rect(surface, PAPER, card, border_radius=8)
        write(surface, f"{state.moves} moves", 26, topleft=(28, 22))
        write(surface, doing, 15, BAD if state.stack.has_fallen else INK, topleft=(28, 58))
        felt = [
            force
            for slot, force in scene.notes.felt.items()
            if slot == scene.observation["touched"] < self.painter.task.slots
        ]
        gauge = pygame.Rect(28, 92, 170, 16)
        pygame.draw.rect(surface, blend(PAPER, INK, 0.12), gauge)
        for force in felt:
            share = float(np.clip(np.sqrt(max(force, 0) / 4), 0.02, 1))
            pygame.draw.rect(
                surface, _between(share), (*gauge.topleft, share * gauge.width, gauge.height)
            )
        write(
            surface, f"{felt[0]:.2f} N" if felt else "force", 15, midleft=gauge.move(10, 0).midright
        )

    def _write_label(
        self, surface: pygame.Surface, notes: _Notes, slot: int, shows_truth: bool
    ) -> None:
        assert self._mouse is not None
        parts = [f"layer {slot // 3 + 1}"]
        if slot in notes.felt:
            parts.append(f"felt {notes.felt[slot]:.2f} N")
        if notes.risks is not None and (shows_truth or self._shows_hints):
            parts.append(f"risk {notes.risks[slot]:.0%}")
        if shows_truth:
            parts.append(f"bears {np.ravel(notes.state.stack.bearing.load)[slot]:.2f} N")
        write(
            surface,
            f" {', '.join(parts)} ",
            15,
            INK,
            PAPER,
            topleft=np.add(self._mouse, 16).tolist(),
        )


def _between(share: float) -> Colour:
    return blend(GOOD, BAD, share)
