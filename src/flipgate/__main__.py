"""Starting the command line as a process of its own. Start-up is most of the time of a usual comparison."""

import gc
import os
import sys
from importlib import util


def run() -> None:
    # The arrays are too small for threads, which NumPy and SciPy would each start as they load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Modules live as long as the process, so searching them for garbage, now or at exit, finds none.
    gc.disable()
    _defer_numpy_tools()
    from flipgate.cli import main

    gc.freeze()
    gc.enable()
    try:
        main(prog_name="flipgate")
    finally:
        gc.freeze()


def _defer_numpy_tools() -> None:
    """SciPy copies every name in NumPy, which would load its Fortran wrapper and test tools. They load when used."""
    import numpy

    for name in ("f2py", "testing"):
        if name not in vars(numpy) and (spec := util.find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = util.LazyLoader(spec.loader)
            sys.modules[spec.name] = module = util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)


if __name__ == "__main__":
    run()
