"""What a notebook writes its results, figures and provenance through."""

from voxspace.progress import time_cells
from voxspace.record.lineage import lineage_of
from voxspace.record.own import import_own
from voxspace.record.record import Record
from voxspace.record.values import Count, Fraction, Natural, Positive

__all__ = ["Count", "Fraction", "Natural", "Positive", "Record", "import_own"]

# In IPython, the cells between this import and the making of a Record count too.
lineage_of()
time_cells()
