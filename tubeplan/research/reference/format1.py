"""Migration of reference weights from format 1, which named the decoders' layers differently."""

import re

from tubeplan.models.weights import FORMAT_VERSION, Weights

_RENAMED = {
    r"^(head|queries)\.2": r"\1.4",  # nn.Sequential counts the ReLUs too
    r"^(head|queries)\.1": r"\1.2",
    r"^gru\.input\.(\w+)": r"gru.\1_ih",
    r"^gru\.hidden\.(\w+)": r"gru.\1_hh",
    r"^gru\.start": "start",
    r"^(gru|start|feedback|queries)": r"decoder.\1",
    r"^line\.embedding": "lines",
    r"^(arriving|minutes)\.\w+": r"\1",
}


def migrate(weights: Weights) -> Weights:
    if weights.format != 1:
        return weights
    parameters = {}
    for name, tensor in weights.parameters.items():
        if name.endswith(".weight") and not name.startswith("encoder."):
            tensor = tensor.T  # it was (inputs, outputs)
        for pattern, replacement in _RENAMED.items():
            name = re.sub(pattern, replacement, name)
        parameters[name] = tensor
    return weights._replace(parameters=parameters, format=FORMAT_VERSION)
