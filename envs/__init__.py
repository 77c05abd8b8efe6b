"""Tasks, and the Gymnasium adapters that serve them all."""

from .episode import Episode, Timestep, advance, begin
from .task import Outcome, Task, make_task

__all__ = ["Episode", "Outcome", "Task", "Timestep", "advance", "begin", "make_task"]
