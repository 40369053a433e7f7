"""Tell what a table lists: recordings or embeddings."""

import os
from pathlib import Path

from voxspace.corpus.listing import Listing
from voxspace.corpus.options import Options
from voxspace.corpus.readers.columns import Columns, stated_roles
from voxspace.corpus.readers.delimited import read_sheet
from voxspace.corpus.readers.embeddings import read_embedding_table
from voxspace.corpus.readers.feature_columns import (
    FEWEST_FEATURES,
    choose_features,
    families,
    features_option,
    is_vector_stem,
    stated_features,
)
from voxspace.corpus.readers.manifest import locate, read_manifest
from voxspace.corpus.readers.nist import read_nist
from voxspace.errors import InputError


def read_table(path: Path, options: Options) -> Listing:
    """List the items of a CSV or TSV file, given the options ``columns`` and ``features``."""
    if path.name.lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"{path}: save the spreadsheet as CSV")
    stated = stated_roles(options.take("columns"))
    features = options.take("features")
    sheet = read_sheet(path, stated)
    if sheet.names[0].lower() == "ivectorid" and not stated and not features:
        return read_nist(path)
    columns = Columns(sheet, stated)
    if not sheet.sample[0] and next(sheet.rows(), None) is None:
        raise InputError(f"{path}: it lists no items")
    if features and features != "none":
        return read_embedding_table(columns, stated_features(sheet, features))
    if "path" in columns.roles and (features == "none" or not _has_vectors(columns)):
        return read_manifest(columns)
    return read_embedding_table(columns, choose_features(columns))


def _has_vectors(columns: Columns) -> bool:
    """Whether the paths of a table only name the recordings that its embeddings came from."""
    sheet = columns.sheet
    if "vector" in columns.roles:
        return True
    numbered = families(columns)
    if not numbered:
        return False
    has_audio = any(os.path.isfile(locate(name, sheet)) for name in sheet.sample[columns.roles["path"]])
    stem = max(numbered, key=lambda stem: len(numbered[stem]))
    is_long = len(numbered[stem]) >= FEWEST_FEATURES
    if has_audio and is_long and not is_vector_stem(stem):
        raise InputError(
            f"{sheet.where}: it lists both audio files and numbered columns. After the path, add "
            f"::features=none for the audio, or {features_option(sheet, numbered[stem])} for the numbers."
        )
    return is_long or (is_vector_stem(stem) and not has_audio)
