"""Finding the config and the floor that apply, and laying a caller's options over them."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from flipgate.errors import ConfigError
from flipgate.floor import Floor
from flipgate.policy import CONFIG_FILE, FLOOR_FILE, Policy
from flipgate.stored.config import policy_from, read_config
from flipgate.stored.floor_file import read_floor

Config = str | PathLike[str] | Policy | Mapping[str, Any] | None
"""A file, or its contents. None is flipgate.yml in the working directory, if it is there."""
FloorSource = str | PathLike[str] | Floor | Literal[False] | None
"""None is the config's floor, or else flipgate-floor.json if it is there. False is no floor."""


def load_policy(config: Config, **options: Any) -> Policy:
    """The config, with each option that is set in place of its key. `floor` is made relative to the working folder."""
    if isinstance(config, Policy):
        policy = config
    elif isinstance(config, Mapping):
        policy = policy_from(config)
    elif config is None and not _is_there(CONFIG_FILE):
        refuse_misnamed_config()
        policy = Policy()
    else:
        path = CONFIG_FILE if config is None else config
        policy = read_config(path)
        if policy.floor:
            policy = replace(policy, floor=str(Path(path).parent / policy.floor))
    given = {key: value for key, value in options.items() if value}
    if not given:
        return policy
    checked = policy_from(given, "options")
    return replace(policy, **{key: getattr(checked, key) for key in given})


def refuse_misnamed_config() -> None:
    """A config that is ignored would leave the gate weaker than its owner thinks."""
    for name in ("flipgate.yaml", ".flipgate.yml", ".flipgate.yaml"):
        if _is_there(name) and not _is_there(CONFIG_FILE):
            raise ConfigError("this config would be ignored", fix=f"Rename it to {CONFIG_FILE}.", path=name)


def load_floor(floor: FloorSource, policy: Policy) -> Floor | None:
    if floor is None:
        floor = policy.floor or (FLOOR_FILE if _is_there(FLOOR_FILE) else False)
    if floor is False:
        return None
    return floor if isinstance(floor, Floor) else read_floor(floor)


def _is_there(name: str) -> bool:
    """A link to nowhere counts, so that it is reported and the gate does not run on defaults."""
    return Path(name).exists() or Path(name).is_symlink()
