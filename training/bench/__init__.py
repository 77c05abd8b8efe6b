"""The benchmark: a plan, the jobs that it comes to, their figures, and a report."""

from .plan import BenchPlan
from .results import Results
from .run import run_bench

__all__ = ["BenchPlan", "Results", "run_bench"]
