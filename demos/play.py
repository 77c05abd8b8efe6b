"""The one loop in which every world is played or watched."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from beliefgym.errors import require_choice, require_integer, require_seed
from beliefgym.registry import find_world

from ..envs.canvas import BACKDROP, FAINT, GOOD, INK, pygame, write
from ..envs.single import WorldEnv
from ..envs.window import Window, has_display
from .recording import Recording
from .session import Session
from .viewer import Scene, Viewer

_BAR = 40
_PATIENCE = 1.0
"""The seconds after which a step that is under way says so."""
_COMMON_KEYS = {"T": "truth on or off", "R": "new episode", "P": "pause", "Esc": "quit"}


@dataclass(frozen=True)
class PlayPlan:
    world: str
    agent: str | None = None
    """Who acts. If nobody is named a person does, and the belief shown is that of `bayes`."""
    shift: str = "none"
    seed: int = 0
    weights: Path | None = None
    network: str | None = None
    record: Path | None = None
    """Recording stops at the end of the first episode."""
    steps: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


class Game:
    def __init__(self, plan: PlayPlan) -> None:
        require_seed(plan.seed)
        if plan.steps is not None:
            require_integer("steps", plan.steps, 1, 10**9)
        require_choice("agent", plan.agent or "bayes", find_world(plan.world).agents)
        self.plan = plan
        viewer_class = find_world(plan.world).load("viewer")
        options = ({} if plan.agent else viewer_class.options_for_people) | dict(plan.options)
        env = WorldEnv(plan.world, plan.shift, **options)
        self.viewer: Viewer = viewer_class(env.painter, env.nominal_task)
        making = {"weights": plan.weights, "network": plan.network}
        self.session = Session(env, self.viewer, plan.agent or "bayes", **making)
        self.recording = Recording(plan.record, self.viewer.steps_a_second) if plan.record else None
        self.scene: Scene | None = None
        self.picture = pygame.Surface(self.viewer.window_size)
        self.picture.fill(BACKDROP)
        self.awaited, self.awaited_since = "Building the world", time.monotonic()
        self.seed, self.steps_taken = plan.seed, 0
        self.shows_truth = bool(plan.agent) or not self.viewer.hides_truth_from_players
        self.is_paused, self.view_corner = False, (0, 0)
        self.held: set[int] = set()
        self.pressed: set[int] = set()

    def run(self) -> Scene | None:
        """Play until the window is closed or the plan is done. Returns the last scene shown."""
        try:
            if self.plan.agent and self.recording and not has_display():
                self._run_unseen()
            else:
                self._run_in(Window(self.plan.world, self.viewer.window_size, frames_a_second=60))
        finally:
            if self.recording:
                self.recording.save()
        return self.scene

    def _begin(self) -> Scene:
        """The world is shown at once, since an agent takes some seconds more to compile."""
        first = self.session.begin(self.seed)
        self._frame(self.viewer.glimpse(first, self.shows_truth), first, "")
        self.awaited = "Preparing the agent"
        return self.session.join(first, self.seed)

    def _run_unseen(self) -> None:
        scene = self._show(self.session.reset(self.seed))
        while not self._is_done():
            scene = (
                self._next_frame() if self._is_animating() else self._show(self.session.step(scene))
            )

    def _run_in(self, window: Window) -> None:
        """The world is stepped on another thread, so that the window never freezes."""
        worker = ThreadPoolExecutor(1)
        try:
            pending: Future[Scene] | None = worker.submit(self._begin)
            due = 0.0
            while not self._is_done() and self._handle(window.events()):
                if pending and pending.done():
                    self._show(pending.result())
                    pending = None
                elif self._is_animating():
                    if time.monotonic() >= due and not self.is_paused:
                        due = time.monotonic() + 0.9 / self.viewer.steps_a_second
                        self._next_frame()
                elif not pending and time.monotonic() >= due:
                    pending = self._next(worker)
                    self.awaited, self.awaited_since = "Working", time.monotonic()
                    # Counted from when the step was due, so that steps keep to real time.
                    due = max(due, time.monotonic() - 0.03)
                    due += bool(pending) / self.viewer.steps_a_second
                if pending and (self.scene is None or self._waited > _PATIENCE):
                    window.show(self._with_progress())
                    # Drawing at the full rate would slow the compiler down.
                    wait([pending], timeout=0.05)
                else:
                    window.show(self.picture)
        finally:
            window.close()
            worker.shutdown(wait=False)

    @property
    def _waited(self) -> float:
        return time.monotonic() - self.awaited_since

    def _with_progress(self) -> pygame.Surface:
        """A first step of each kind has to compile, which can take many seconds."""
        picture, notice = self.picture.copy(), f"{self.awaited}… {self._waited:.0f} s".center(50)
        write(picture, notice, 18, GOOD, BACKDROP, center=(picture.width // 2, _BAR // 2))
        return picture

    def _handle(self, events: list[pygame.Event]) -> bool:
        """Returns whether to go on."""
        is_stale = False
        for event in events:
            was_typing = self.viewer.is_typing
            if self.scene is not None:
                is_stale |= self.viewer.handle(self._in_view(event), self.scene)
            if event.type == pygame.KEYUP:
                self.held.discard(event.key)
            elif event.type == pygame.KEYDOWN and not was_typing:
                self.held.add(event.key)
                self.pressed.add(event.key)
                self.shows_truth ^= event.key == pygame.K_t
                self.is_paused ^= event.key == pygame.K_p
                is_stale = True
        if is_stale:
            self._redraw()
        return not ({pygame.K_ESCAPE} & self.pressed or any(e.type == pygame.QUIT for e in events))

    def _in_view(self, event: pygame.Event) -> pygame.Event:
        """With the mouse's place counted from the corner of the viewer's own picture."""
        if hasattr(event, "pos"):
            event.pos = event.pos[0] - self.view_corner[0], event.pos[1] - self.view_corner[1]
        return event

    def _is_animating(self) -> bool:
        return self.scene is not None and self.scene.frame + 1 < self.viewer.frames(self.scene)

    def _next_frame(self) -> Scene:
        assert self.scene is not None
        return self._show(self.scene._replace(frame=self.scene.frame + 1))

    def _next(self, worker: ThreadPoolExecutor) -> Future[Scene] | None:
        """Start the next step or episode, if it is time for one."""
        pressed, self.pressed = self.pressed, set()
        if pygame.K_r in pressed:
            self.seed += 1
            return worker.submit(self.session.reset, self.seed)
        if self.scene is None or self.scene.has_ended or self.is_paused:
            return None
        if self.plan.agent or self.viewer.is_agents_step(self.scene):
            return worker.submit(self.session.step, self.scene, None, pressed)
        action = self.viewer.action(self.held | pressed, pressed)
        if action is None:
            return None
        return worker.submit(self.session.step, self.scene, action, pressed)

    def _show(self, scene: Scene) -> Scene:
        self.scene, self.steps_taken = scene, self.steps_taken + (scene.step > 0 == scene.frame)
        self._redraw()
        if self.recording:
            self.recording.add(self.picture)
        return scene

    def _is_done(self) -> bool:
        if self.scene is None or self._is_animating():
            return False
        is_recorded = self.recording is not None and (
            self.scene.has_ended or self.recording.is_full
        )
        is_bounded = self.plan.steps is not None
        return is_recorded or (
            is_bounded and (self.steps_taken == self.plan.steps or self.scene.has_ended)
        )

    def _redraw(self) -> None:
        if (scene := self.scene) is None:
            return
        is_over = scene.has_ended and not self._is_animating()
        notice = "Paused" if self.is_paused else "The episode is over" if is_over else ""
        self._frame(self.viewer.draw(scene, self.shows_truth), scene, notice)

    def _frame(self, view: pygame.Surface, scene: Scene, notice: str) -> None:
        picture = pygame.Surface((max(view.width, 1000), view.height + 2 * _BAR))
        picture.fill(BACKDROP)
        self.view_corner = picture.blit(
            view, view.get_rect(center=picture.get_rect().center)
        ).topleft

        plan, middle = self.plan, _BAR // 2
        shift = "" if plan.shift == "none" else f", shifted by {plan.shift}"
        write(picture, f"{plan.world}{shift}: {plan.agent or 'you'}", 18, midleft=(12, middle))
        status = f"seed {self.seed}    step {scene.step}    return {scene.total_reward:.2f}"
        write(picture, status, midright=(picture.width - 12, middle))
        write(picture, notice, 18, GOOD, center=(picture.width // 2, middle))

        left = 12
        keys = ({} if plan.agent else self.viewer.keys) | self.viewer.meddling_keys | _COMMON_KEYS
        for key, meaning in keys.items():
            left = write(picture, key, 14, INK, midleft=(left, picture.height - middle)).right + 6
            left = (
                write(picture, meaning, 14, FAINT, midleft=(left, picture.height - middle)).right
                + 22
            )
        self.picture = picture
