"""Every setting of a model and of its training. The registry says which apply to each model."""

from typing import Annotated, Any, Literal, NamedTuple, get_args

from tubeplan.errors import BadInput, quote_value


class Config(NamedTuple):
    """A number is annotated with its minimum and maximum.

    Weights that predate a setting get its default, so a default never changes once it is
    released. To train with another value, change the model's recipe.
    """

    model: str
    profile: Literal["dev", "full"] = "dev"
    seed: Annotated[int, 0, 2**63 - 1] = 0
    width: Annotated[int, 4, 2048] = 16
    # Training
    steps: Annotated[int, 1, 10**8] = 1  # of AdamW, in each stage
    polish_steps: Annotated[int, 0, 10**6] = 0  # of L-BFGS afterwards
    batch: Annotated[int, 1, 10**5] = 1
    learning_rate: Annotated[float, 0, 1] = 0.01
    weight_decay: Annotated[float, 0, 1] = 0.0
    temperature_seconds: Annotated[float, 0.1, 3600] = 10.0  # so much slower is e times less likely
    # The default models
    journeys: Annotated[int, 20, 10**6] = 1000  # labelled by the exact router
    look_ahead: Annotated[int, 0, 8] = 0  # real rides that the heads see beyond a move
    # The GATv2 encoder
    iterations: Annotated[int, 0, 256] = 12
    heads: Annotated[int, 1, 64] = 4
    tied: bool = True
    dropout: Annotated[float, 0, 0.9] = 0.0
    station_embeddings: bool = True
    # The reference models' labels
    split: Literal["pairs", "destinations"] = "pairs"
    labels: Literal["soft", "imitation"] = "soft"
    change_seconds: Annotated[int, 0, 3600] = 240
    max_changes: Annotated[int, 0, 8] = 2
    label_smoothing: Annotated[float, 0, 0.9] = 0.0
    smooth_masked: bool = False  # give masked options their share of the smoothing too
    # Their decoders
    value_target: Literal["minutes", "hops"] = "minutes"
    scheduled_sampling: Annotated[float, 0, 1] = 0.0  # own predictions fed back, by the end
    gru_feedback: Literal["input", "residual"] = "input"
    interchange_mask: bool = True
    # The delay model
    validation_share: Annotated[float, 0, 0.9] = 0.25  # of the days, the latest
    history_statistics: bool = True  # store averages by station and trip, and take them as input
    message_window: Annotated[int, 0, 100] = 8  # calls on each side whose statistics a call gets
    input_noise: Annotated[float, 0, 10] = 0.15  # standard deviation, added to the statistics


def parse_setting(key: str, text: object) -> Any:
    """Return `text` as the type of the setting `key`, or raise `BadInput` if out of range."""
    annotation, text = Config.__annotations__[key], str(text)
    if hasattr(annotation, "__metadata__"):
        kind, minimum, maximum = get_args(annotation)
        expected = f"a {'whole ' if kind is int else ''}number from {minimum} to {maximum}"
        try:
            if minimum <= kind(text) <= maximum:
                return kind(text)
        except ValueError:
            pass
    else:
        words = {str(word).lower(): word for word in get_args(annotation) or (True, False)}
        expected = " or ".join(words)
        if text.lower() in words:
            return words[text.lower()]
    raise BadInput(f"{key} must be {expected}, not {quote_value(text)}.")


def parse_config(stored: dict[str, Any]) -> Config:
    if unknown := stored.keys() - Config._fields:
        raise BadInput(
            f"This tubeplan has no setting {quote_value(min(unknown))}. Upgrade tubeplan."
        )
    settings = {key: parse_setting(key, value) for key, value in stored.items() if key != "model"}
    return Config(stored["model"], **settings)
