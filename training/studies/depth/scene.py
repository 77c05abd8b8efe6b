"""`beliefgym infer scene`: the objects on a table, their poses, and what each rests on."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from beliefgym.errors import InputError

from ....envs.depth.files import read_models
from ....world_models.depth.contacts import Contact
from ....world_models.depth.frames import View
from ....world_models.depth.memory import SceneMemory, Thing
from ...outputs import OnProgress, ignore_progress
from .frames import DepthStudy

FORMAT = 1
_PIXELS, _USUAL_NOISE = 20_000, 0.004


@dataclass(frozen=True)
class InferScene(DepthStudy):
    """Find the objects on a table in depth images, with their poses and contacts."""

    models: Path | None = None
    """A folder of known shapes: files of x, y and z on each one's surface, in metres."""

    files = ("scene.json", "scene.png", "shapes.npz")

    def run(self, out: Path, on_progress: OnProgress = ignore_progress) -> list[str]:
        self.check()
        models = {} if self.models is None else read_models(self.models)
        memory, frames, last = SceneMemory(models, seed=self.seed), [], None
        for path, frame, level in self.levelled(on_progress):
            frames.append({"file": path.name, "table": None, "objects": []})
            if level.has_support:
                noise = _USUAL_NOISE if math.isnan(level.noise) else level.noise
                view = View.above(frame.thinned(_PIXELS), level.up, level.height, noise)
                owners, contacts = memory.see(view), memory.contacts()
                there = [thing for thing in memory.things if thing.name in contacts]
                frames[-1]["table"] = {"up": level.up, "height": level.height}
                frames[-1]["objects"] = [_entry(memory, t, contacts[t.name], view) for t in there]
                last = view, owners, contacts
        if last is None:
            raise InputError(
                "No table or floor is surely in view in any frame. Try `infer camera`."
            )

        text = json.dumps({"format": FORMAT, "frames": frames}, indent=1, default=_rounded)
        (out / self.files[0]).write_text(text + "\n", "utf-8")
        _draw(out / self.files[1], memory, *last)
        shapes: dict[str, Any] = {
            f"{thing.name}/{part}": value
            for thing in memory.things
            if thing.rest is None
            for part, value in vars(thing.shape).items()
            if part in ("voxels", "corner", "pitch", "points")
        }
        np.savez_compressed(out / self.files[2], **shapes)
        missing = [f"{name} was not found." for name in models if name not in last[2]]
        return [*(f"{name} {_relation(contact)}" for name, contact in last[2].items()), *missing]


def _entry(memory: SceneMemory, thing: Thing, contact: Contact, view: View) -> dict[str, Any]:
    entry = {
        "name": thing.name,
        "has_model": thing.rest is not None,
        "is_seen": thing.status == "seen",
        "rests_on": contact.support,
        "p_contact": round(contact.chance, 3),
        "model_to_camera": memory.to_camera(thing),
        "centre": view.axes @ (thing.points.mean(0) - view.position),
        "size": np.ptp(thing.shape.points, 0),
    }
    if thing.rest is not None and thing.status == "seen":
        entry["p_yaw"] = memory.yaw_chances(thing)
    return entry


def _rounded(array: np.ndarray) -> Any:
    return array.astype(float).round(6).tolist()


def _relation(contact: Contact) -> str:
    return "floats" if contact.support is None else f"rests on {contact.support}"


def _draw(
    path: Path, memory: SceneMemory, view: View, owners: np.ndarray, contacts: dict[str, Contact]
) -> None:
    figure = Figure((12, 5.6), dpi=100, layout="constrained")
    seen, above = figure.subplots(1, 2, width_ratios=[1.25, 1])
    depths = view.frame.depths
    seen.imshow(depths, "gray_r", vmax=float(np.nanquantile(depths, 0.9)))
    tinted = np.zeros((*owners.shape, 4))
    for index, thing in enumerate(memory.things):
        if thing.name in contacts:
            colour, label = (
                colormaps["tab10"](index % 10),
                ascii(thing.name)[1:-1].replace("$", r"\$"),
            )
            tinted[owners == index] = *colour[:3], 0.75
            label = f"{label:.30} {_relation(contacts[thing.name]).replace('$', '')[:40]}" * (
                index < 20
            )
            above.plot(
                *thing.points[:, :2].T,
                ".",
                color=colour,
                ms=2,
                label=" " + label if label else None,
            )
    seen.imshow(tinted, interpolation="nearest")
    seen.set_title("The last frame, and the pixels of each object")
    seen.set_axis_off()
    above.set(title="Their known surfaces, from above", xlabel="right (m)", ylabel="ahead (m)")
    above.set_aspect("equal", "datalim")
    if contacts:
        figure.legend(loc="outside lower center", ncols=4, frameon=False, markerscale=6)
    figure.savefig(path)
