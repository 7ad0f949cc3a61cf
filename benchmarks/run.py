"""Prints the tables in docs/benchmarks.md: `python benchmarks/run.py [PART ...]`.

The first run makes an environment in benchmarks/.venv and installs rulelang and its peers there.
"""

import os
import subprocess
import sys
import venv
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent
PARTS = (
    "inference",
    "defuzzifying",
    "avx2",
    "orders",
    "scaling",
    "loading",
    "size",
    "commands",
    "consulting",
    "itrule",
    "backprop",
    "fuzzy_learning",
    "tuning",
    "rough",
    "reviewing",
    "formats",
    "dmn",
    "deploying",
    "serving",
    "sql",
    "editing",
)
ONE_THREAD = ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def install(environment):
    python = environment / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not python.exists():
        venv.create(environment, with_pip=True)
    pip = [python, "-m", "pip", "install", "--quiet"]
    subprocess.run(
        [*pip, f"{HERE.parent}[dask,onnx,sklearn]", "-r", HERE / "requirements.txt"], check=True
    )
    # These pin old versions of libraries that they also work without.
    subprocess.run([*pip, "--no-deps", "-r", HERE / "requirements-no-deps.txt"], check=True)
    return python


def main(parts):
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"no such part: {', '.join(unknown)}; the parts are {', '.join(PARTS)}")
    if Path(sys.prefix).resolve() != (HERE / ".venv").resolve():
        command = [install(HERE / ".venv"), __file__, *parts]
        sys.exit(
            subprocess.run(command, env=os.environ | dict.fromkeys(ONE_THREAD, "1")).returncode
        )
    for part in parts or PARTS:
        import_module(part).main()


if __name__ == "__main__":
    main(sys.argv[1:])
