"""Agents: each is a belief updater and a planner."""

from .agent import Agent, make_agent
from .kit import AgentKit, TrainingPlan, make_policy
from .planner import Planner
from .policy import Mind, Policy
from .team import Team
from .versus import Against

__all__ = [
    "Against",
    "Agent",
    "AgentKit",
    "Mind",
    "Planner",
    "Policy",
    "Team",
    "TrainingPlan",
    "make_agent",
    "make_policy",
]
