"""The OGI Multi-language Telephone Speech corpus, in the layouts of LDC94S17 and LDC2006S35."""

from pathlib import Path

import pandas as pd

from voxspace.corpus.listing import Listing

_NAME = (
    r"(?i)/(?P<language>[a-z]+)/\d+/(?P<speaker>[a-z]{2}\d{3}(?=[a-z]{3}\.)|[a-z]{2}call-\d+(?=-))[^/]*\.wav$"
)


def read_ogi(files: pd.DataFrame) -> Listing | None:
    """Label the files of `find_audio`, if most are named as OGI's."""
    paths = files["path"].map(lambda path: Path(path).as_posix())
    labels = paths.str.extract(_NAME).apply(lambda column: column.str.lower())
    named = labels["language"].notna()
    if named.mean() < 0.9:
        return None
    labels["speaker"] = labels["language"] + "-" + labels["speaker"]
    credit = "OGI Multi-language Telephone Speech (Muthusamy, Cole and Oshika), licensed by the LDC."
    return Listing("ogi", files.join(labels)[named], origin="original", credit=credit)
