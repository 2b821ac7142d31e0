"""The hooks on paths that the sessions cannot take, because they never run a graph."""

import inspect
import os
import pickle
import subprocess
import sys

import pytest

import triton_ext
import triton_ext.inductor
from hooks.test_coexistence import in_new_process
from triton_ext.core import patching, settings, switch
from triton_ext.hooks import stamps

torch = pytest.importorskip("torch", reason="torch is not installed")


@pytest.mark.parametrize("on", [False, True])
def test_a_backward_graph_compiled_later_gets_the_state_of_its_forward(on):
    from functorch.compile import make_boxed_func
    from torch._inductor import compile_fx

    triton_ext.enable()
    triton_ext.disable()
    seen = []

    def interpret(graph, inputs, is_backward=False, **_):
        seen.append((is_backward, switch.is_active()))
        return make_boxed_func(graph.forward)

    def backend(graph, inputs):
        return compile_fx.compile_fx(graph, inputs, inner_compile=interpret)

    torch.compiler.reset()
    with torch._functorch.config.patch(enable_autograd_cache=False):
        with triton_ext.enabled(on):
            loss = torch.compile(lambda x: x.sin().sum(), backend=backend)(torch.ones(4, requires_grad=True))
        assert seen == [(False, on)]
        with triton_ext.enabled(not on):
            loss.backward()
    assert seen == [(False, on), (True, on)]


def test_code_generated_from_a_template_is_not_shared_between_states():
    from torch._inductor.ir import FixedLayout
    from torch._inductor.select_algorithm import GeneratedCodeCache, identity

    with triton_ext.enabled():
        names = list(inspect.signature(GeneratedCodeCache.make_key).parameters)[1:]
    layout = FixedLayout(torch.device("cpu"), torch.float32, [4], [1])
    given = {"input_nodes": (), "layout": layout, "epilogue_fn": identity, "kwargs": {}}
    arguments = dict.fromkeys(names) | given
    with triton_ext.enabled():
        on = GeneratedCodeCache().make_key(**arguments)
    assert GeneratedCodeCache().make_key(**arguments) not in (on, None)


def test_the_backend_passes_on_a_mode_and_options(monkeypatch):
    from torch._inductor import compile_fx

    patches = {}
    triton_ext.enable()
    triton_ext.disable()

    def record(graph, inputs, config_patches, **_):
        patches.update(config_patches)
        return graph.forward

    monkeypatch.setattr(compile_fx, "compile_fx", record)
    torch.compile(lambda x: x + 1, backend="triton_ext", mode="max-autotune-no-cudagraphs")(torch.ones(1))
    torch.compile(lambda x: x + 2, backend="triton_ext", options={"epilogue_fusion": False})(torch.ones(1))
    assert (patches["max_autotune"], patches["epilogue_fusion"]) == (True, False)


def test_a_torch_that_lacks_a_hooked_function_is_named():
    expected = rf"needs torch\.nn\.Gone\.method, which torch {torch.__version__[:4]}"
    with pytest.raises(triton_ext.TritonExtError, match=expected):
        patching.Patcher().install({"torch.nn:Gone.method": print})


@pytest.mark.parametrize("arrival", ["source", "pickle"])
def test_autotuning_is_hooked_only_once_a_kernel_asks_for_it(arrival):
    def load(autotune):
        stamp = stamps.write(settings.current()._replace(autotune=autotune))
        if arrival == "source":
            return repr(stamp)
        return f"pickle.loads({pickle.dumps(triton_ext.inductor.adopt(str(stamp)))})"

    code = f"""
import pickle
from hooks.test_table import installed, table
{load(False)}
print(installed(table.inductor_when_on), installed(table.inductor_when_autotuning))
{load(True)}
print(installed(table.inductor_when_autotuning))
"""
    assert in_new_process(code).stdout.split() == ["True", "False", "True"]


def test_the_first_enable_inside_a_virtual_gpu_outlasts_it():
    code = """
from torch._inductor.codecache import CacheBase
from triton_ext.simt import virtual_gpu
with virtual_gpu("cuda:90"):
    triton_ext.enable()
    inside = CacheBase.get_system()
for system in (inside, CacheBase.get_system()):
    print("triton_ext" in system, "virtual_gpu" in system)
"""
    assert in_new_process(code, TRITON_EXT="0").stdout == "True True\nTrue False\n"


def test_torchs_hash_of_the_backend_is_stocks_whoever_asks_first():
    code = """
from torch.utils._triton import triton_hash_with_backend
triton.runtime.driver.set_active(SimpleNamespace(get_current_target=lambda: gpu_target("cuda:90")))
stock = triton_hash_with_backend()
triton_hash_with_backend.cache_clear()
with triton_ext.enabled():
    print(triton_hash_with_backend() == stock)
"""
    assert in_new_process(code, TRITON_EXT="0").stdout == "True\n"


@pytest.mark.parametrize("entry_point", [False, True])
@pytest.mark.parametrize("first", ["triton_ext", "torch._dynamo"])
def test_the_backends_name_is_known_with_or_without_its_entry_point(first, entry_point):
    code = f"""
import importlib.metadata as metadata
group, stock = "torch_dynamo_backends", metadata.entry_points
entry = metadata.EntryPoint("triton_ext", "triton_ext.inductor:backend", group)
ours = metadata.EntryPoints([entry] if {entry_point} else [])
metadata.entry_points = lambda **query: ours if query.get("group") == group else stock(**query)
import {first}, torch._dynamo
if not {entry_point}:
    import triton_ext
print(type(torch._dynamo.lookup_backend("triton_ext")).__module__)
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "TRITON_EXT": "0"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed == "triton_ext.inductor\n"
