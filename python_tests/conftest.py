import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def own_triton_cache(tmp_path_factory):
    """Keep the tests out of the user's cache, and its entries out of the tests."""
    os.environ["TRITON_CACHE_DIR"] = str(tmp_path_factory.mktemp("triton"))
