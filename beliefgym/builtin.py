"""The registry entries of the worlds that ship with beliefgym."""

from .registry import World

LOCALIZE = World(
    name="localize",
    gym_id="beliefgym/Localize-v0",
    summary="A robot that is unsure where it is delivers parcels on a known floor plan.",
    options="beliefgym.envs.localize.options:LocalizeOptions",
    task="beliefgym.envs.localize.task:make_task",
    kit="beliefgym.agents.localize.kit:LocalizeKit",
    painter="beliefgym.envs.localize.painter:LocalizePainter",
    viewer="beliefgym.demos.localize:LocalizeViewer",
    shifts={
        "kidnap": "the robot is carried off, about every 100 steps",
        "slip": "the wheels slip three times as much, and the robot veers",
        "noisy-sensor": "the lidar is far noisier than a healthy one",
        "clutter": "things that are not on the map block the beams",
        "wrong-room": "the robot is told that it starts in a look-alike of its room",
    },
    infer={"localize": "beliefgym.training.studies.localize:InferLocalize"},
)

BUILTIN_WORLDS = (LOCALIZE,)
