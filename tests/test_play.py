import threading

import numpy as np
import pytest
from PIL import Image
from test_contract import is_cheap

import beliefgym
from beliefgym import InputError
from beliefgym.demos import play
from beliefgym.demos.play import Game, PlayPlan
from beliefgym.demos.session import Session
from beliefgym.envs import window
from beliefgym.envs.canvas import pygame


@pytest.mark.parametrize("world", [w.name for w in beliefgym.worlds() if w.viewer and is_cheap(w)])
@pytest.mark.parametrize(
    "agent", [*(pytest.param(a, marks=pytest.mark.slow) for a in ("bayes", "oracle")), "random"]
)
def test_an_agent_is_recorded_without_a_display(world, agent, tmp_path):
    scene = Game(PlayPlan(world, agent, record=tmp_path / "a.gif", steps=4)).run()
    assert scene.step == 4
    assert Image.open(tmp_path / "a.gif").n_frames == 5
    with pytest.raises(InputError, match="already exists"):
        Game(PlayPlan(world, agent, record=tmp_path / "a.gif")).run()


def test_a_person_drives_with_the_keys(monkeypatch):
    def event(kind, key):
        return pygame.Event(kind, key=key)

    down, up = pygame.KEYDOWN, pygame.KEYUP
    after_each_step = [
        [
            event(up, pygame.K_DOWN),
            event(down, pygame.K_t),
            event(down, pygame.K_UP),
            event(down, pygame.K_LEFT),
        ],
        [event(up, pygame.K_UP)],
        [event(up, pygame.K_LEFT), event(down, pygame.K_SPACE), event(up, pygame.K_SPACE)],
        [event(down, pygame.K_ESCAPE)],
    ]
    actions, make_scene = [], Session._scene

    def scene_then_keys(session, observation, action, *rest, **named):
        scene = make_scene(session, observation, action, *rest, **named)
        actions.append(action)
        for posted in after_each_step[scene.step]:
            pygame.event.post(posted)
        return scene

    monkeypatch.setattr(Session, "_scene", scene_then_keys)
    Game(PlayPlan("localize")).run()
    np.testing.assert_allclose(actions[1:], [[0.5, 0.35, 0], [0, 0.35, 0], [0, 0, 1]])


def test_with_no_display_play_says_what_to_do(monkeypatch):
    monkeypatch.delenv("SDL_VIDEODRIVER")
    monkeypatch.setattr(window, "has_display", lambda: False)
    with pytest.raises(InputError, match=r"no display.*--record"):
        Game(PlayPlan("localize", "random")).run()


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("world", "keys", "wanted"),
    [
        ("food-truck", [pygame.K_UP, pygame.K_SPACE, pygame.K_RETURN], [4, 0, 5]),
        ("food-truck-observer", [pygame.K_SPACE, pygame.K_2, pygame.K_SPACE], [0, 2, 0]),
    ],
)
def test_a_person_takes_one_step_for_each_key_struck(world, keys, wanted, monkeypatch):
    actions, make_scene = [], Session._scene

    def scene_then_key(session, observation, action, *rest, **named):
        scene = make_scene(session, observation, action, *rest, **named)
        actions.append(action)
        for kind in (pygame.KEYDOWN, pygame.KEYUP):
            pygame.event.post(pygame.Event(kind, key=[*keys, pygame.K_ESCAPE][scene.step]))
        return scene

    monkeypatch.setattr(Session, "_scene", scene_then_key)
    Game(PlayPlan(world)).run()
    assert actions[1:] == wanted


def test_the_world_is_shown_while_the_agent_compiles_and_quitting_does_not_wait(
    monkeypatch,
):
    is_compiled, notices, write = threading.Event(), [], play.write

    def write_then_quit(surface, text, *rest, **named):
        notices.append(text.strip())
        if "Preparing the agent" in text:
            pygame.event.post(pygame.Event(pygame.QUIT))
        return write(surface, text, *rest, **named)

    monkeypatch.setattr(Session, "join", lambda *_: is_compiled.wait(100))
    monkeypatch.setattr(play, "write", write_then_quit)
    assert Game(PlayPlan("localize")).run() is None
    assert any(thread.name.startswith("ThreadPool") for thread in threading.enumerate())
    is_compiled.set()
    assert "localize: you" in notices
