"""Scenes of blocks in MuJoCo, and random towers of mixed blocks for it to judge.

A scene is a dictionary in the form that `beliefgym infer tower` reads. MuJoCo's settings, and the
meaning of `fell` and `marginal`, are those of the shared MuJoCo towers.
"""

from typing import Any

import mujoco
import numpy as np

Scene = dict[str, Any]
_MANY_CONTACTS = '<flag multiccd="enable"/>'


def build(scene: Scene, step: float = 0.001, as_meshes: bool = False) -> mujoco.MjModel:
    """With `as_meshes`, the blocks go through MuJoCo's general collider, not its box collider."""

    def words(values: Any) -> str:
        return " ".join(map(str, np.ravel(values)))

    meshes, bodies, corners = "", "", 2 * np.indices((2, 2, 2)).reshape(3, -1).T - 1
    fields = (scene[name] for name in ("positions", "quaternions", "half_sizes", "masses"))
    for block, (at, turn, size, mass) in enumerate(zip(*fields, strict=True)):
        meshes += as_meshes * f'<mesh name="{block}" vertex="{words(corners * size)}"/>'
        shape = f'type="mesh" mesh="{block}"' if as_meshes else f'type="box" size="{words(size)}"'
        bodies += f'<body pos="{words(at)}" quat="{words(turn)}"><freejoint/>'
        bodies += f'<geom {shape} mass="{mass}"/></body>'
    return mujoco.MjModel.from_xml_string(
        f'<mujoco><option timestep="{step}">{as_meshes * _MANY_CONTACTS}</option>'
        f'<asset>{meshes}</asset><default><geom solref="{2 * step} 1" '
        f'friction="{scene["friction"]} 0.005 0.0001"/></default>'
        f'<worldbody><geom type="plane" size="0 0 1"/>{bodies}</worldbody></mujoco>'
    )


def falls(scene: Scene, step: float = 0.001, seconds: float = 2.0) -> bool:
    model = build(scene, step)
    state = mujoco.MjData(model)
    # Once one block has fallen, nothing that follows changes the verdict.
    for _ in range(round(10 * seconds)):
        mujoco.mj_step(model, state, round(0.1 / step))
        moved = np.linalg.norm(state.qpos.reshape(-1, 7)[:, :3] - scene["positions"], axis=1)
        if np.any(moved > 2 * np.min(scene["half_sizes"], axis=1)):
            return True
    return bool(np.any(moved > np.min(scene["half_sizes"], axis=1)))


def labelled(scene: Scene, rng: np.random.Generator) -> Scene:
    """With MuJoCo's verdict. It is marginal if a millimetre, or half the step, changes it."""
    fell, nudge = falls(scene), rng.normal(0, 0.001, np.shape(scene["positions"])) * [1, 1, 0]
    repeats = [
        (scene | {"positions": scene["positions"] + sign * nudge}, 0.001) for sign in (1, -1)
    ]
    is_marginal = any(falls(*repeat) != fell for repeat in [*repeats, (scene, 0.0005)])
    return scene | {"fell": fell, "marginal": is_marginal}


def mixed_tower(name: str, rng: np.random.Generator) -> Scene:
    """Four to ten blocks, 8 to 70 cm a side and a tenfold range of density, at any yaw.

    Each is lowered, over a block laid before, on to the highest thing beneath it.
    """
    count = rng.integers(4, 11)
    halves = np.exp(rng.uniform(*np.log([[0.07, 0.07, 0.04], [0.35, 0.35, 0.2]]), (count, 3)))
    yaws, positions = rng.uniform(-np.pi, np.pi, count), np.zeros((count, 3))
    axes = np.moveaxis([[np.cos(yaws), np.sin(yaws)], [-np.sin(yaws), np.cos(yaws)]], -1, 0)
    for new in range(count):
        if new:
            under = max(0, new - rng.geometric(0.8))
            offset = rng.normal(0, 0.2, 2) * halves[under, :2]
            positions[new, :2] = positions[under, :2] + offset @ axes[under]
        tops = [0.0]
        for old in range(new):
            sides = np.concatenate([axes[old], axes[new]])
            reach = sum(np.abs(sides @ axes[k].T) @ halves[k, :2] for k in (old, new))
            if np.all(np.abs(sides @ (positions[new, :2] - positions[old, :2])) < reach):
                tops.append(positions[old, 2] + halves[old, 2])
        positions[new, 2] = max(tops) + halves[new, 2]
    densities = np.exp(rng.uniform(np.log(200), np.log(2000), count))
    return {
        "id": name,
        "half_sizes": halves.tolist(),
        "positions": positions.tolist(),
        "quaternions": [[np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)] for yaw in yaws],
        "masses": (8 * halves.prod(1) * densities).tolist(),
        "friction": rng.uniform(0.3, 1.0),
    }
