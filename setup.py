"""Build one extension module for each sampler in _ext/."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("DMSEL_CHECKED") == "1"  # bounds checks and sanitizers, for `make sanitize`
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if CHECKED else []
OPTIMIZATION = ["-O1", "-g1", "-fno-omit-frame-pointer", "-fno-wrapv"] if CHECKED else ["-O3", "-g0"]
NUMPY_RANDOM = Path(numpy.__file__).parent / "random" / "lib"

extensions = [
    Extension(
        f"q2_dmsel._kernels.{source.stem}",
        [str(source)],
        include_dirs=[numpy.get_include()],
        library_dirs=[str(NUMPY_RANDOM), str(Path(numpy.get_include()).parent / "lib")],
        libraries=["npyrandom", "npymath", "m"],
        # Without -fno-trapping-math the AVX2 clones stay scalar. -ffast-math would make exp wrong.
        extra_compile_args=[*OPTIMIZATION, "-fno-trapping-math", "-fno-math-errno", *SANITIZERS],
        extra_link_args=SANITIZERS,
    )
    for source in sorted(Path("_ext").glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        include_path=["_ext"],
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
