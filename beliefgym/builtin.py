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

SLAM_ROOM = World(
    name="slam-room",
    gym_id="beliefgym/SlamRoom-v0",
    summary="A robot maps an unknown building while it looks for a goal, and finds its way back.",
    options="beliefgym.envs.slam_room.options:SlamRoomOptions",
    task="beliefgym.envs.slam_room.task:make_task",
    kit="beliefgym.agents.slam_room.kit:SlamRoomKit",
    painter="beliefgym.envs.slam_room.painter:SlamRoomPainter",
    viewer="beliefgym.demos.slam_room:SlamRoomViewer",
    shifts={
        "slip": "the wheels slip three times as much, and the robot veers",
        "noisy-sensor": "the lidar is far noisier than a healthy one",
        "moved-walls": "after 40 steps, partitions move and some doors are walled up",
        "corridors": "the building is long bare corridors, which the lidar cannot see the ends of",
    },
    infer={"slam": "beliefgym.training.studies.slam:InferSlam"},
)

BUILTIN_WORLDS = (LOCALIZE, SLAM_ROOM)
