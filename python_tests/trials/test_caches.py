"""A program's own caching and serialization work under `triton-ext verify`, and hide no launch from it."""

import json

import pytest

from support.commands import triton_ext

pytest.importorskip("torch")

PROGRAM = """
import json, pathlib, sys
import torch
from torch._dynamo.utils import counters
from torch._inductor import config
from torch._inductor.codecache import FxGraphHashDetails

def through_bytes(graph, inputs):
    with torch._functorch.config.patch(bundled_autograd_cache=True):
        compiled = torch._inductor.standalone_compile(graph, inputs, dynamic_shapes="from_graph", aot=True)
        return type(compiled).deserialize(compiled.serialize())

x, artifacts = torch.randn(32, 64, device="cuda"), pathlib.Path("artifacts")
if artifacts.exists():
    torch.compiler.load_cache_artifacts(artifacts.read_bytes())
assert torch.allclose(torch.compile(lambda x: x.sum(0))(x), x.sum(0), atol=1e-4)
hits = counters["aot_autograd"]["autograd_cache_hit"]
artifacts.write_bytes(torch.compiler.save_cache_artifacts()[0])
if sys.argv[1:]:
    assert torch.equal(torch.compile(lambda x: (x + 1,), backend=through_bytes)(x)[0], x + 1)
with config.patch(max_autotune=True):
    is_apart = hasattr(FxGraphHashDetails(None, [], {}, []), "triton_ext_is_watched")
print(json.dumps([hits, is_apart]))
"""


def test_verify_and_ordinary_runs_share_graphs(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(folder, command, *arguments):
        """Each run has an empty cache, so a hit comes from the artifacts that the last one saved."""
        caches = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / folder), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        options = "--target", "cuda:90", "program.py", *arguments
        result = triton_ext(tmp_path, command, *options, TRITON_EXT="1", **caches)
        assert result.returncode == 0, result.stderr
        first, *table = result.stdout.splitlines()
        return json.loads(first), "\n".join(table)

    seen, table = run("first", "verify", "serialize")
    assert seen == [0, True] and "triton_poi_fused_add" in table
    assert not list((tmp_path / "first").rglob("*.best_config"))
    assert run("second", "run")[0] == [1, False]
    assert list((tmp_path / "second").rglob("*.best_config"))
    seen, table = run("third", "verify")
    assert seen == [1, True] and "triton_per_fused_sum" in table
