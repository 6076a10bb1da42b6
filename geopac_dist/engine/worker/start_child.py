"""The program that a worker starts, which imports `child` and runs it.

Searching the libraries' new objects for garbage would take a sixth of the time to start.
"""

import gc

if __name__ == "__main__":
    gc.disable()
    from geopac_dist.engine.worker.child import main

    gc.freeze()
    gc.enable()
    main()
