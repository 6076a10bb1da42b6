"""`python -m geopac_dist` is `geopac`."""

from geopac_dist.cli import main

if __name__ == "__main__":
    main()
