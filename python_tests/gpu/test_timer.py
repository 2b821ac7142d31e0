"""The benchmark's graph capture, with stand-ins for the device."""

import contextlib
import gc
from types import SimpleNamespace

import pytest

torch = pytest.importorskip("torch", reason="the GPU suite needs torch")


def test_no_garbage_is_collected_during_a_capture(monkeypatch):
    from benchmarks.gpu_graphs import GraphTimer

    events = []

    @contextlib.contextmanager
    def capture(_):
        events.append("begin")
        yield
        events.append("end")

    def launch():
        garbage = [[] for _ in range(2 * gc.get_threshold()[0])]
        return SimpleNamespace(asm={"ptx": ""}, garbage=garbage)

    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: SimpleNamespace(replay=launch))
    monkeypatch.setattr(torch.cuda, "graph", capture)
    gc.callbacks.append(lambda *_: events.append("collection"))
    try:
        GraphTimer({(1,): launch}, (1,), {})
    finally:
        gc.callbacks.pop()
    assert events[events.index("begin") + 1] == "end"
    assert "collection" in events[events.index("end") :]
