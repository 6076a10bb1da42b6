"""The program that a worker starts, which imports `child` and runs it."""

from geopac_dist._imports import lasting_imports

if __name__ == "__main__":
    with lasting_imports():
        from geopac_dist.engine.worker.child import main

    main()
