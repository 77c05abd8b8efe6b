"""Finding a vehicle by its name, or reading it from a YAML file."""

import dataclasses
import os
from pathlib import Path

from beliefgym.errors import InputError, require_choice, require_number

from ...world_models.drone.vehicle import VEHICLES, Vehicle
from ..documents import read_fields

_LIMITS = {
    "mass": (1e-3, 100),
    "roll_inertia": (1e-8, 100),
    "pitch_inertia": (1e-8, 100),
    "yaw_inertia": (1e-8, 100),
    "arm": (0.005, 0.25),
    "max_thrust": (1e-3, 1e4),
    "torque_ratio": (1e-4, 1),
    "motor_lag": (1e-6, 0.5),
    "drag": (0, 5),
    "axial_drag": (0, 5),
}


def find_vehicle(vehicle: str | os.PathLike[str] | Vehicle) -> Vehicle:
    if isinstance(vehicle, Vehicle):
        return _checked(dataclasses.asdict(vehicle), "The vehicle's ")
    if not str(vehicle).lower().removesuffix(".gz").endswith((".yaml", ".yml")):
        require_choice("vehicle", vehicle, [*VEHICLES, "FILE.yaml"])
        return VEHICLES[str(vehicle)]
    fields = read_fields(Path(vehicle), tuple(_LIMITS), "docs/drone.md lists a vehicle's fields.")
    for name in fields:
        require_choice(f"field of {vehicle}", name, _LIMITS)
    return _checked(fields, f"In {vehicle}, ")


def _checked(fields: dict[str, object], where: str) -> Vehicle:
    numbers = {}
    for name, value in fields.items():
        try:  # YAML takes 1e-5, which has no point in it, for text
            numbers[name] = float(str(value))
        except ValueError:
            numbers[name] = value
        require_number(where + name, numbers[name], *_LIMITS[name])
    vehicle = Vehicle(**numbers)
    if vehicle.hover_share >= 1:
        raise InputError(f"{where}max_thrust is too little for four rotors to lift its mass.")
    return vehicle
