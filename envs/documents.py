"""Users' files as bytes, and small YAML files of named fields."""

import gzip
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from beliefgym.errors import InputError

MAX_YAML_BYTES = 100_000


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's content, unzipped if its name ends in .gz."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}.") from None
    if len(content) > limit:
        raise InputError(f"{path} is over the limit of {limit:,} bytes.")
    return content


def read_fields(path: Path, required: tuple[str, ...], advice: str) -> dict[str, Any]:
    """The fields, named in lower case. `advice` says what the file should have been."""
    try:
        content = read_bytes(path, MAX_YAML_BYTES)
    except InputError as error:
        raise InputError(f"{error} {advice}") from None
    try:
        # Aliases of aliases let a few lines stand for more than memory holds.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(content)):
            raise ValueError("aliases, which begin with *, are not taken")
        document, layout = yaml.safe_load(content), yaml.compose(content)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is not valid YAML ({cause}). {advice}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no named fields. {advice}")
    for name, count in Counter(str(key.value).lower() for key, _ in layout.value).items():
        if count > 1:
            raise InputError(f"{path} gives {name} more than once.")
    fields = {str(name).lower(): value for name, value in document.items()}
    if missing := [name for name in required if name not in fields]:
        raise InputError(f"{path} lacks {', '.join(missing)}.")
    return fields
