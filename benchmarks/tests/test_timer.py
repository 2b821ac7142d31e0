"""The benchmark's graph capture, with stand-ins for the device."""

import contextlib
import gc
from types import SimpleNamespace
from unittest import mock

import pytest

torch = pytest.importorskip("torch", reason="the GPU suite needs torch")


def test_no_garbage_is_collected_during_a_capture(monkeypatch):
    from benchmarks import gpu_graphs

    events = []

    def launch():
        return [[] for _ in range(2 * gc.get_threshold()[0])]

    graph = SimpleNamespace(
        replay=launch, capture_begin=lambda: events.append("begin"), capture_end=lambda: events.append("end")
    )
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: graph)
    monkeypatch.setattr(torch.cuda, "Event", mock.MagicMock())
    monkeypatch.setattr(torch.cuda, "stream", contextlib.nullcontext)
    monkeypatch.setattr(gpu_graphs, "_capture_stream", lambda: None)
    monkeypatch.setattr(gpu_graphs, "_cache_filler", lambda: torch.zeros(1))
    gc.callbacks.append(lambda *_: events.append("collection"))
    try:
        gpu_graphs.GraphTimer([launch] * 3)
    finally:
        gc.callbacks.pop()
    assert events[events.index("begin") + 1] == "end"
    assert "collection" in events[events.index("end") :]
