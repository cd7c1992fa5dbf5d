"""Rows of Hudi tables and CSV datasets, by key or by filter, through a keyhole proxy.

keyhole chooses the file slices, the `hudi` package reads and merges them through the proxy, and
Arrow carries the result.
"""

from keyhole._connection import Cost
from keyhole._dataset import Dataset
from keyhole._error import Error
from keyhole._hfile import HFile, Record
from keyhole._table import Table

__all__ = ["Cost", "Dataset", "Error", "HFile", "Record", "Table"]
