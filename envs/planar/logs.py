"""A laser log from any kind of file that beliefgym reads."""

from pathlib import Path

from beliefgym.errors import InputError, require_number

from .bags import read_bag
from .carmen import read_carmen
from .scans import ScanLog


def read_log(path: Path, topic: str | None = None, field_of_view: float | None = None) -> ScanLog:
    """`topic` chooses among a bag's lasers. `field_of_view`, in degrees, is for FLASER lines."""
    if path.name.lower().endswith(".bag.gz"):
        raise InputError(f"{path} is a gzipped bag. Unzip it first.")
    if path.is_dir() or path.suffix.lower() in (".bag", ".mcap", ".db3"):
        if field_of_view is not None:
            raise InputError(f"{path} gives its laser's angles itself. Leave out --field-of-view.")
        return read_bag(path, topic)
    if topic is not None:
        raise InputError(f"{path} is not a bag, so it has no topics. Leave out --topic.")
    if field_of_view is not None:
        require_number("field_of_view", field_of_view, 1, 360)
    return read_carmen(path, field_of_view)
