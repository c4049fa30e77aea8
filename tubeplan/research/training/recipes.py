"""A model's configuration, from its profile and `--set`."""

from collections.abc import Callable, Sequence
from typing import Any

from tubeplan.errors import BadInput, quote_value
from tubeplan.models.config import Config, parse_setting
from tubeplan.models.registry import MODELS, check_model_name

# Each entry: settings, the setting that they depend on, and the condition that enables them.
_DEPENDENT_SETTINGS: list[tuple[Sequence[str], str, Callable[[Any], bool]]] = [
    (["heads", "dropout"], "iterations", lambda count: count > 0),
    (["tied"], "iterations", lambda count: count > 1),
    (["temperature_seconds"], "labels", lambda labels: labels == "soft"),
    (["change_seconds", "max_changes"], "labels", lambda labels: labels == "imitation"),
    (["message_window", "input_noise"], "history_statistics", bool),
    (["smooth_masked"], "label_smoothing", lambda share: share > 0),
]


def create_config(
    model: str, profile: str = "dev", seed: int = 0, settings: Sequence[str] = ()
) -> Config:
    """Return `profile` with the KEY=VALUE `settings`. Raise `BadInput` for one with no effect."""
    check_model_name(model)
    entry, changes = MODELS[model], {}
    for text in settings:
        key, _, value = text.partition("=")
        key = key.strip().replace("-", "_")
        if key not in (*entry.settings, "seed"):
            raise BadInput(
                f"The {model} model has no setting {quote_value(key)}. "
                f"Choose from: {', '.join(entry.settings)}."
            )
        changes[key] = parse_setting(key, value.strip())
    config = Config(model, parse_setting("profile", profile), parse_setting("seed", seed))
    config = config._replace(**{**getattr(entry, config.profile), **changes})
    for keys, parent_key, is_enabled in _DEPENDENT_SETTINGS:
        ignored = [key for key in keys if key in changes]
        if ignored and parent_key in entry.settings and not is_enabled(getattr(config, parent_key)):
            raise BadInput(
                f"{ignored[0]} does nothing with {parent_key}={getattr(config, parent_key)}."
            )
    if "heads" in entry.settings and config.iterations and config.width % config.heads:
        raise BadInput(f"width ({config.width}) must be a multiple of heads ({config.heads}).")
    return config
