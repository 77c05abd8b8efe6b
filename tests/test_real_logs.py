import sys
from pathlib import Path

import numpy as np
import pytest

from beliefgym.agents.localize.recorded import LEAD_IN, make_filter

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import real_logs
import real_maps

pytestmark = pytest.mark.slow


def test_the_robot_finds_itself_in_the_intel_lab_and_is_never_lost(data):
    case = real_logs.split(*real_logs.intel(data))
    errors, _ = case.run(make_filter(case.plan, None), seed=0, lead_in=LEAD_IN)
    assert np.sqrt(np.mean(errors**2)) < 0.06
    assert errors.max() < real_logs.LOST


def test_the_intel_lab_is_mapped_from_raw_odometry(data):
    log, reference = real_logs.intel(data)
    poses, _ = real_maps.timed(log)
    assert real_maps.aligned_rmse(poses, reference) < 0.08
    assert real_maps.relation_errors(data, log, poses).mean() < 0.02


def test_another_building_is_mapped_with_the_same_settings(data):
    log, reference = real_logs.freiburg(data)
    assert real_maps.aligned_rmse(real_maps.timed(log)[0], reference) < 0.08
