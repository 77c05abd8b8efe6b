"""Small YAML files of named fields."""

from pathlib import Path
from typing import Any

import yaml

from beliefgym.errors import InputError

MAX_YAML_BYTES = 100_000


def read_fields(path: Path, required: tuple[str, ...], advice: str) -> dict[str, Any]:
    """The fields, named in lower case. `advice` says what the file should have been."""
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_YAML_BYTES:,} bytes. {advice}")
        document = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is not valid YAML ({cause}). {advice}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no named fields. {advice}")
    fields = {str(name).lower(): value for name, value in document.items()}
    if missing := [name for name in required if name not in fields]:
        raise InputError(f"{path} lacks {', '.join(missing)}.")
    return fields
