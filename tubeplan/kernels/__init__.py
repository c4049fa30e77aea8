"""The inner loops: annotated Python that Cython compiles. Arrays in, arrays out, without the GIL.

Kernels do not check indexes. Their callers pass arrays that the network file's reader validated.
A module's .pxd file declares the C names that other kernels use.
"""

from importlib.util import find_spec

if (spec := find_spec(f"{__name__}.buffers")) and str(spec.origin).endswith(".py"):
    raise ImportError("tubeplan's kernels are not compiled here. Run: pip install -e .")
