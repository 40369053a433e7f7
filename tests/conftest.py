from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VOXSPACE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("VOXSPACE_DATA", raising=False)
        patch.delenv("VOXSPACE_SCHEDULER", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the folder of real corpora and format samples beside the checkout")
    return folder
