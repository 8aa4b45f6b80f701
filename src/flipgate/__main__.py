"""Starting the command line as a process of its own. Start-up is most of the time of a usual comparison."""

import gc
import os


def run() -> None:
    # The arrays are too small for threads, which NumPy and SciPy would each start as they load.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Modules live as long as the process, so searching them for garbage, now or at exit, finds none.
    gc.disable()
    from flipgate.cli import main

    gc.freeze()
    gc.enable()
    try:
        main(prog_name="flipgate")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
