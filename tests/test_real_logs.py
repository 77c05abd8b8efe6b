import sys
from pathlib import Path

import numpy as np

from beliefgym.agents.localize.recorded import LEAD_IN, make_filter

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import real_logs


def test_the_robot_finds_itself_in_the_intel_lab_and_is_never_lost(data):
    case = real_logs.intel(data)
    errors, _ = case.run(make_filter(case.plan, None), seed=0, lead_in=LEAD_IN)
    assert np.sqrt(np.mean(errors**2)) < 0.06
    assert errors.max() < real_logs.LOST
