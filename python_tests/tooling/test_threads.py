"""The tests that compile on several threads do not depend on when the collector runs."""

import ast
import gc
import time
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.mark.once
def test_threads_may_parse_while_the_collector_runs_python_code():
    def give_way(*_):
        time.sleep(0.001)

    sources = [f"x = {'[' * depth}{'y + 1, ' * 2000}{']' * depth}" for depth in (1, 5, 9, 13)]
    gc.callbacks.append(give_way)
    try:
        with ThreadPoolExecutor(len(sources)) as threads:
            trees = list(threads.map(ast.parse, sources))
    finally:
        gc.callbacks.remove(give_way)
    assert [ast.dump(tree).count("List(") for tree in trees] == [1, 5, 9, 13]
