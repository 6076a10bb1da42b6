"""Users' tables: a file's fields, then its named columns, then numbers and classes."""

from geopac_dist.tables.reading.options import Reading
from geopac_dist.tables.table import Table, read_points, read_table

__all__ = ["Reading", "Table", "read_points", "read_table"]
