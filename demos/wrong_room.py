"""A robot that is told the wrong room, and works out that it was.

    python -m beliefgym.demos.wrong_room [SEED] [FILE.gif]

Nothing here steers the story. All fits at first. In the corridor the scans stop fitting, and the
cheapest explanation is a failing lidar, so the heat map moves right. A search then finds a place
where a healthy lidar would see just this, and once that outweighs its tiny prior odds the belief
moves there and trusts the lidar again. On some seeds one scan settles it at once.
"""

import sys
from pathlib import Path

from .play import Game, PlayPlan

SEED = 2

if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else SEED
    record = Path(sys.argv[2]) if sys.argv[2:] else None
    Game(PlayPlan("localize", "bayes", "wrong-room", seed, record=record)).run()
