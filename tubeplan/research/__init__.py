"""Training, benchmarks and the reference models. No default query imports this package."""

import warnings

# Importing torch_geometric calls `torch.jit.script`, whose result tubeplan does not use.
warnings.filterwarnings("ignore", "`torch.jit.script` is not supported", FutureWarning)
