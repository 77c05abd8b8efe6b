"""The registry entries of the worlds that ship with beliefgym."""

from .registry import AGENTS, World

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
    episodes=16,
    quick_episodes=8,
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

FOOD_TRUCK = World(
    name="food-truck",
    gym_id="beliefgym/FoodTruck-v0",
    summary="A hungry student decides whether a look round the building is worth the walk.",
    options="beliefgym.envs.campus.options:CampusOptions",
    task="beliefgym.envs.food_truck.task:make_task",
    kit="beliefgym.agents.food_truck.kit:FoodTruckKit",
    painter="beliefgym.envs.food_truck.painter:FoodTruckPainter",
    viewer="beliefgym.demos.food_truck:FoodTruckViewer",
    shifts={
        "move": "each spot's truck changes about every 25 steps",
        "wrong-prior": "the rumours are never true",
        "fog": "a spot over three cells away is made out on only one look in seven",
    },
)

FOOD_TRUCK_OBSERVER = World(
    name="food-truck-observer",
    gym_id="beliefgym/FoodTruckObserver-v0",
    summary="Watch that student walk, work out what they want and believe, and order their lunch.",
    options="beliefgym.envs.campus.options:ObserverOptions",
    task="beliefgym.envs.food_truck_observer.task:make_task",
    kit="beliefgym.agents.food_truck_observer.kit:ObserverKit",
    painter="beliefgym.envs.food_truck_observer.painter:ObserverPainter",
    viewer="beliefgym.demos.food_truck_observer:ObserverViewer",
    shifts={
        "distracted": "the student dawdles and strays",
        "change-of-mind": "the student's taste changes about every 12 steps",
        "larger-campus": "the campus is 16 cells a side",
    },
    infer={"mind": "beliefgym.training.studies.mind:InferMind"},
    replicate={"food-trucks": "beliefgym.training.studies.food_trucks.study:ReplicateFoodTrucks"},
)

TOWER = World(
    name="tower",
    gym_id="beliefgym/Tower-v0",
    summary="Look at a tower of blocks, and say how likely it is to fall, and how.",
    options="beliefgym.envs.tower.options:TowerOptions",
    task="beliefgym.envs.tower.task:make_task",
    kit="beliefgym.agents.tower.kit:TowerKit",
    painter="beliefgym.envs.tower.painter:TowerPainter",
    viewer="beliefgym.demos.tower:TowerViewer",
    shifts={
        "occluder": "a board hides the foot of the tower from the first side",
        "more-blocks": "towers have about 14 blocks, not 10",
        "lighting": "the lamp is dimmer, and on the other side",
        "masses": "red blocks are eight times as heavy as the rest",
    },
    episodes=16,
    quick_episodes=4,
    infer={"tower": "beliefgym.training.studies.towers.scenes:InferTower"},
    replicate={
        "mental-jenga": "beliefgym.training.studies.towers.mental_jenga:ReplicateMentalJenga",
        "heavier": "beliefgym.training.studies.towers.heavier:ReplicateHeavier",
    },
)

JENGA = World(
    name="jenga",
    gym_id="beliefgym/Jenga-v0",
    summary="Play Jenga by looking, by feeling which blocks are loose, and by simulating.",
    options="beliefgym.envs.jenga.options:JengaOptions",
    task="beliefgym.envs.jenga.task:make_task",
    kit="beliefgym.agents.jenga.kit:JengaKit",
    painter="beliefgym.envs.jenga.painter:JengaPainter",
    viewer="beliefgym.demos.jenga:JengaViewer",
    shifts={
        "sticky": "the blocks have twice the friction",
        "shaky-hand": "blocks are placed three times as carelessly",
        "tilted": "the table slopes by one and a half degrees, which the camera does not show",
        "biased-force": "the force sensor reads 0.4 N too high",
    },
    agents=(*AGENTS, "rule-of-thumb", "no-probe"),
    episodes=6,
    quick_episodes=4,
)

DRONE = World(
    name="drone",
    gym_id="beliefgym/Drone-v0",
    summary="A quadrotor flies among obstacles in unknown wind, with a body that may change.",
    options="beliefgym.envs.drone.options:DroneOptions",
    task="beliefgym.envs.drone.task:make_task",
    kit="beliefgym.agents.drone.kit:DroneKit",
    painter="beliefgym.envs.drone.painter:DronePainter",
    viewer="beliefgym.demos.drone:DroneViewer",
    shifts={
        "gusts": "gusts are three times as strong, and twice as quick",
        "payload": "a load of a quarter of the drone's mass is picked up or dropped in flight",
        "weak-motor": "one motor loses 30% of its thrust in flight",
        "no-fix": "no position fix ever comes",
    },
    quick_episodes=8,
    infer={"wind": "beliefgym.training.studies.wind.study:InferWind"},
    replicate={"wind": "beliefgym.training.studies.wind.anemometer:ReplicateWind"},
)

TABLETOP = World(
    name="tabletop",
    gym_id="beliefgym/Tabletop-v0",
    summary="Move a depth camera round a cluttered table until the mug can be grasped.",
    options="beliefgym.envs.tabletop.options:TabletopOptions",
    task="beliefgym.envs.tabletop.task:make_task",
    kit="beliefgym.agents.tabletop.kit:TabletopKit",
    painter="beliefgym.envs.tabletop.painter:TabletopPainter",
    viewer="beliefgym.demos.tabletop:TabletopViewer",
    shifts={
        "shapes": "the other things are jugs, pans and arches, which training never shows",
        "dropout": "three pixels in five have no reading",
        "clutter": "seven more things stand on the table",
    },
    infer={
        "camera": "beliefgym.training.studies.depth.camera:InferCamera",
        "scene": "beliefgym.training.studies.depth.scene:InferScene",
    },
)

FETCH = World(
    name="fetch",
    gym_id="beliefgym/Fetch-v0",
    summary="Watch a scene through a noisy detector, and bring the thing that a sentence names.",
    options="beliefgym.envs.fetch.options:FetchOptions",
    task="beliefgym.envs.fetch.task:make_task",
    kit="beliefgym.agents.fetch.kit:FetchKit",
    painter="beliefgym.envs.fetch.painter:FetchPainter",
    viewer="beliefgym.demos.fetch:FetchViewer",
    shifts={
        "scripted": "actors follow scripts, and not the words' own models",
        "new-combinations": "orders combine words in ways that training never does",
        "worse-detector": "two things in five are missed, and places and labels are noisier",
        "distractors": "four more things stand about",
    },
    episodes=64,
    infer={"sentence": "beliefgym.training.studies.sentence:InferSentence"},
)

TUFA = World(
    name="tufa",
    gym_id="beliefgym/Tufa-v0",
    summary="Learn words for odd objects from a few examples, and learn which features matter.",
    options="beliefgym.envs.tufa.options:TufaOptions",
    task="beliefgym.envs.tufa.task:make_task",
    kit="beliefgym.agents.tufa.kit:TufaKit",
    painter="beliefgym.envs.tufa.painter:TufaPainter",
    viewer="beliefgym.demos.tufa:TufaViewer",
    shifts={
        "lazy-teacher": "all of a word's examples come from one narrow kind",
        "noisy-labels": "one example or answer in five is a slip",
        "material": "words follow material, and not shape",
    },
    infer={"concept": "beliefgym.training.studies.concepts.features:InferConcept"},
    replicate={
        "induction": "beliefgym.training.studies.concepts.induction:ReplicateInduction",
        "word-learning": "beliefgym.training.studies.concepts.words:ReplicateWordLearning",
    },
)

BUILTIN_WORLDS = (
    LOCALIZE,
    SLAM_ROOM,
    FOOD_TRUCK,
    FOOD_TRUCK_OBSERVER,
    TOWER,
    JENGA,
    DRONE,
    TABLETOP,
    FETCH,
    TUFA,
)
