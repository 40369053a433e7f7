"""What a notebook writes its results, figures and provenance through."""

from voxspace.record.own import import_own
from voxspace.record.record import Record
from voxspace.record.values import Count, Fraction, Natural, Positive

__all__ = ["Count", "Fraction", "Natural", "Positive", "Record", "import_own"]
