"""What can be set in `drone`."""

from dataclasses import dataclass

from beliefgym.errors import InputError, require_choice, require_integer, require_number


@dataclass(frozen=True)
class DroneOptions:
    """Options of the drone world."""

    task: str = "course"
    """`course`, through five waypoints, or a path to track: `figure-eight`, `circle` or `hover`."""
    actions: str = "rates"
    """`rates`, for thrust and body rates, or `motors`."""
    sensors: str = "onboard"
    """`onboard`, or `motion-capture` for the whole motion with little noise."""
    vehicle: str = "crazyflie"
    """`crazyflie`, `hummingbird`, or a YAML file. From Python, also a Vehicle."""
    obstacles: int = 24
    layout: int = 0
    """The seed that places the obstacles."""
    wind: float = 1.5
    """The steady wind's mean, and its standard deviation each way, in m/s."""
    gust: float = 0.7
    """The standard deviation of horizontal gusts, in m/s."""
    gust_time: float = 2.0
    """Their correlation time, in seconds."""
    rate: int = 25
    """Steps a second."""
    physics_rate: int | None = None
    """Substeps a second: a multiple of the rate. By default, the least that is 250 or more."""
    horizon: int | None = None
    """The most steps in an episode. By default, 12 seconds' worth."""

    def __post_init__(self) -> None:
        require_choice("task", self.task, ("course", "figure-eight", "circle", "hover"))
        require_choice("kind of actions", self.actions, ("rates", "motors"))
        require_choice("set of sensors", self.sensors, ("onboard", "motion-capture"))
        require_integer("obstacles", self.obstacles, 0, 24)
        require_integer("layout", self.layout, 0, 2**31 - 1)
        require_number("wind", self.wind, 0, 15)
        require_number("gust", self.gust, 0, 5)
        require_number("gust_time", self.gust_time, 0.01, 1000)
        require_integer("rate", self.rate, 20, 1000)
        if self.physics_rate is not None:
            require_integer("physics_rate", self.physics_rate, 100, 10_000)
            if self.physics_rate % self.rate:
                raise InputError(
                    f"physics_rate must be a multiple of the rate, {self.rate}, "
                    f"not {self.physics_rate}."
                )
        if self.horizon is not None:
            require_integer("horizon", self.horizon, 1, 10**7)
