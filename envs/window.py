"""A resizable window that shows pictures."""

import os

from beliefgym.errors import InputError

from .canvas import BACKDROP, pygame


def has_display() -> bool:
    """Whether a window would be seen."""
    try:
        pygame.display.init()
    except pygame.error:
        return False
    return pygame.display.get_driver() not in ("offscreen", "dummy")


class Window:
    def __init__(self, title: str, size: tuple[int, int], frames_a_second: int) -> None:
        # Whoever names an invisible driver on purpose, as tests do, gets it.
        if not has_display() and not (
            os.environ.get("SDL_VIDEODRIVER") and pygame.display.get_init()
        ):
            raise InputError(
                "There is no display to open a window on. Without one, use "
                "`beliefgym play WORLD --agent NAME --record FILE.gif` or render_mode='rgb_array'."
            )
        pygame.display.set_mode(size, pygame.RESIZABLE)
        pygame.display.set_caption(f"beliefgym: {title}")
        self._place, self._picture_width = pygame.Rect((0, 0), size), size[0]
        self._clock, self._frames_a_second = pygame.time.Clock(), frames_a_second

    def events(self) -> list[pygame.Event]:
        """With the mouse's place in the pixels of the picture, however that is stretched."""
        events = pygame.event.get()
        for event in events:
            if hasattr(event, "pos"):
                scale = self._picture_width / max(self._place.width, 1)
                event.pos = tuple(
                    round((at - edge) * scale)
                    for at, edge in zip(event.pos, self._place.topleft, strict=True)
                )
        return events

    def show(self, picture: pygame.Surface) -> None:
        """Fit a picture to the window, and wait for the next frame's turn."""
        screen = pygame.display.get_surface()
        assert screen is not None
        place = picture.get_rect().fit(screen.get_rect())
        self._place, self._picture_width = place, picture.width
        screen.fill(BACKDROP)
        is_exact = place.size == picture.size
        screen.blit(
            picture if is_exact else pygame.transform.smoothscale(picture, place.size), place
        )
        pygame.display.flip()
        self._clock.tick(self._frames_a_second)

    def close(self) -> None:
        pygame.display.quit()
