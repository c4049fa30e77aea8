"""Compile tubeplan/kernels with Cython, and install weights/ as tubeplan.weights."""

import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

DIRECTIVES = {"cdivision": True, "infer_types": True, "auto_pickle": False}
kernels = [
    Extension(
        f"tubeplan.kernels.{path.stem}",
        [path.as_posix()],
        extra_compile_args=[] if sys.platform == "win32" else ["-O3", "-g0", "-fno-wrapv"],
    )
    for path in sorted(Path("tubeplan/kernels").glob("[!_]*.py"))
]
setup(
    packages=[*find_packages(include=["tubeplan*"]), "tubeplan.weights"],
    package_dir={"tubeplan.weights": "weights"},
    ext_modules=cythonize(kernels, build_dir="build", compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": True}},
)
