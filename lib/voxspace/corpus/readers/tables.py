"""Tell what a table lists: recordings or embeddings."""

from pathlib import Path

from voxspace.corpus.listing import Listing
from voxspace.corpus.options import Options
from voxspace.corpus.readers.delimited import read_sheet
from voxspace.corpus.readers.embeddings import feature_columns, numbers, read_embedding_table
from voxspace.corpus.readers.manifest import read_manifest
from voxspace.corpus.readers.nist import read_nist
from voxspace.errors import InputError


def read_table(path: Path, options: Options) -> Listing:
    """List the items of a CSV or TSV file."""
    name = path.name.lower()
    if name.endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"{path}: save the spreadsheet as CSV")
    sheet = read_sheet(path)
    if sheet.header[0].lower() == "ivectorid":
        return read_nist(path)
    if "path" not in sheet.header or "vector" in sheet.header:
        return read_embedding_table(sheet)
    columns, first = feature_columns(sheet.header), next(sheet.rows(), None)
    numeric = first and (numbers([first[1][i].replace(",", ".") for i in columns]) ** 2 >= 0).all()
    return read_embedding_table(sheet) if len(columns) >= 8 and numeric else read_manifest(sheet)
