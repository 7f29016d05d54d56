"""Compiles each kernel once for each instruction set; `eorhpc.kernels` picks one at run time."""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    AVX2 = ["-mavx2", "-mfma"]
    AVX512 = ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw", "-mprefer-vector-width=512"]
    INSTRUCTION_SETS |= {"avx2": AVX2, "avx512": AVX2 + AVX512}

FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv", "-Wno-psabi"]
#: Holds Cython's own support code once, which would be most of every kernel.
SHARED = "eorhpc.kernels.baseline.shared"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}


def extensions(instruction_set: str, flags: list[str]) -> list[Extension]:
    modules = [
        Extension(
            f"eorhpc.kernels.{instruction_set}.{source.stem}",
            [str(source)],
            include_dirs=["cython_ext"],
            extra_compile_args=FLAGS + flags,
        )
        for source in sorted(Path("cython_ext").glob("*.pyx"))
        if source.stem != "processor" or instruction_set == "baseline"
    ]
    if instruction_set == "baseline":
        modules.append(Extension(SHARED, ["shared.c"], extra_compile_args=FLAGS))
    Path("eorhpc/kernels", instruction_set).mkdir(exist_ok=True)
    return cythonize(
        modules,
        build_dir=f"build/{instruction_set}",
        include_path=["cython_ext"],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED,
    )


setup(
    ext_modules=[
        module for name, flags in INSTRUCTION_SETS.items() for module in extensions(name, flags)
    ],
    options={"build_ext": {"parallel": min(os.cpu_count() or 1, 8)}},
)
