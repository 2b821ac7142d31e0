"""Stands in for a real GPU's graphs, events and queue, so that the clock's real path runs without one.

It has what makes short kernels hard to time: a floor under each replay, coarse ticks, a clock that drifts,
noise, a bias for each captured graph, and now and then a stall. It refuses what a capture forbids.
"""

import contextlib
import gc
import math
import random
from types import SimpleNamespace

from triton_ext.launches import copies, graphs, memory, rounds
from triton_ext.simt.driver import launches
from triton_ext.trials import clock

# All in microseconds. The two shares make two graphs differ a little more than they did on an H100.
FLOOR, TICK, HOST_CALL, COPY, FILLING, STALL = 3.0, 1.024, 8.0, 1.5, 90.0, 50.0
BIAS, NOISE = 0.01, 0.005


class SimulatedGpu:
    def __init__(self, monkeypatch, duration, seed=0, runs_kernels=False):
        """`duration` takes a kernel's metadata and whether its arrays are in the cache."""
        self.random, self.free_bytes = random.Random(seed), 1 << 36
        self.host = self.device = 0.0
        self.cache, self.capture, self.graph_sizes = set(), None, []
        run, fill_from, allocate = launches.Launcher._run, memory.Memory.fill_from, memory.Memory.allocate

        def launch(launcher, grid, stream, values):
            arrays = {value.data_ptr() for value in values if hasattr(value, "data_ptr")}

            def work():
                if runs_kernels:
                    run(launcher, grid, stream, values)
                is_warm, self.cache = arrays <= self.cache, self.cache | arrays
                return duration(launcher._metadata, is_warm)

            self.submit(work)

        def copy(target, source):
            self.submit(lambda: (fill_from(target, source), self.cache.add(target.address), COPY)[-1])

        def allocate_outside_a_capture(*args, **kwargs):
            assert self.capture is None
            return allocate(*args, **kwargs)

        filler = SimpleNamespace(sum=lambda: self.submit(lambda: self.cache.clear() or FILLING))
        filler.data, filler.view, filler.zero_ = filler, lambda _: filler, lambda: filler
        cuda = SimpleNamespace(
            CUDAGraph=lambda: Graph(self),
            Event=lambda enable_timing: Event(self),
            Stream=lambda _: None,
            stream=contextlib.nullcontext,
            current_device=lambda: 0,
            mem_get_info=lambda: (self.free_bytes, 1 << 36),
            memory_reserved=lambda: 0,
            memory_allocated=lambda: 0,
        )
        torch = SimpleNamespace(cuda=cuda, inference_mode=contextlib.nullcontext, float32=None)
        torch.device = lambda *_: None
        monkeypatch.setattr(graphs, "_torch", lambda: torch)
        monkeypatch.setattr(graphs, "_capture_stream", cuda.Stream)
        monkeypatch.setattr(graphs, "Memory", SimpleNamespace(allocate=lambda *_, **__: filler))
        monkeypatch.setattr(launches.Launcher, "_run", launch)
        monkeypatch.setattr(memory.Memory, "fill_from", copy)
        monkeypatch.setattr(memory.Memory, "allocate", allocate_outside_a_capture)
        monkeypatch.setattr(copies, "synchronize", self.synchronize)
        monkeypatch.setattr(rounds, "virtual_session", lambda: None)
        monkeypatch.setattr(rounds, "time", SimpleNamespace(monotonic=lambda: self.host / 1e6))
        monkeypatch.setattr(clock, "find_gpu", lambda: clock.Gpu("cuda:90", "a simulated GPU", False, None))

    def submit(self, work):
        """`work` does the job, and returns how long that takes. An idle device waits for the host."""
        self.host += HOST_CALL
        if self.capture is not None:
            assert not gc.isenabled()
            self.capture.append(work)
        else:
            drift = 1 + 0.05 * math.sin(self.device / 20_000)
            self.device = max(self.device, self.host) + drift * work()

    def synchronize(self):
        assert self.capture is None
        self.host = max(self.host, self.device) + self.random.uniform(0, HOST_CALL)


class Graph:
    def __init__(self, gpu):
        self._gpu, self._nodes, self._bias = gpu, [], gpu.random.gauss(1, BIAS)
        self._upload = 20.0

    def capture_begin(self, capture_error_mode="global"):
        assert self._gpu.capture is None and capture_error_mode == "thread_local"
        self._gpu.capture = self._nodes

    def capture_end(self):
        self._gpu.capture = None
        self._gpu.host += 500
        self._gpu.graph_sizes.append(len(self._nodes))

    def _run(self):
        chance, upload, self._upload = self._gpu.random, self._upload, 0
        work = sum(node() for node in self._nodes) * self._bias * chance.gauss(1, NOISE)
        return FLOOR + upload + work + STALL * (chance.random() < 0.01)

    def replay(self):
        self._gpu.submit(self._run)


class Event:
    def __init__(self, gpu):
        self._gpu, self.synchronize = gpu, gpu.synchronize

    def record(self):
        self._gpu.submit(lambda: 0)
        self._time = self._gpu.device // TICK * TICK

    def elapsed_time(self, end):
        return (end._time - self._time) / 1e3
