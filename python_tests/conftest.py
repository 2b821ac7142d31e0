import ast
import os
import threading
from unittest import mock

import pytest


@pytest.fixture(autouse=True, scope="session")
def own_triton_cache(tmp_path_factory):
    """Keep the tests out of the user's cache, and its entries out of the tests."""
    os.environ["TRITON_CACHE_DIR"] = str(tmp_path_factory.mktemp("triton"))


@pytest.fixture(autouse=True, scope="session")
def one_parse_at_a_time():
    """Some releases of Python share one count of depth among the threads in `ast.parse` (gh-106905).

    Triton parses each kernel's source, so two compiles at once may raise SystemError, with or without the
    plugin. All the rest of a compile still overlaps.
    """
    parse, turn = ast.parse, threading.RLock()

    def parse_in_turn(*args, **options):
        with turn:
            return parse(*args, **options)

    with mock.patch.object(ast, "parse", parse_in_turn):
        yield
