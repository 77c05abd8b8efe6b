"""The motions among which the planners of the wheeled robot choose."""

from itertools import product

import numpy as np

_SPEEDS, _TURNS = (-0.4, 0.0, 0.4, 0.7, 1.0), (-1.0, -0.6, -0.3, -0.1, 0.1, 0.3, 0.6, 1.0)
MOVES = np.array([*product(_SPEEDS, _TURNS), (0.4, 0.0), (1.0, 0.0)], np.float32).T
"""Speed and turn, as actions."""
