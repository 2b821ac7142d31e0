"""Inductor's looped reductions on the virtual GPU: their answers, and the warps of their launches."""

import pytest

import triton_ext
from support.guard import always_ours, always_versioned
from support.looped_kernels import COLUMNS, ROWS, triton_red_centre
from triton_ext import simt
from triton_ext.simt.driver import launches, triton_driver

torch = pytest.importorskip("torch", reason="torch is not installed")
functional = torch.nn.functional


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    """The metadata of each launch."""
    from torch._inductor import config, graph, utils

    run, found = launches.Launcher._run, []

    def noted(launcher, *args):
        found.append(launcher._metadata)
        run(launcher, *args)

    monkeypatch.setattr(launches.Launcher, "_run", noted)
    monkeypatch.setenv("TRITON_EXT_STRICT", "1")
    # Inductor counts on that only for a real GPU's tensors, and loads would have no vectors.
    monkeypatch.setattr(graph, "should_assume_input_aligned", lambda _: True)
    always_ours(monkeypatch)
    torch.manual_seed(0)
    # There are few rows, which inductor would split among blocks.
    with utils.fresh_cache(), config.patch({"split_reductions": False, "triton.autotune_pointwise": False}):
        yield found


def batch_norm(x):
    return functional.batch_norm(x, None, None, training=True)


def layer_norm(x, weight):
    return functional.layer_norm(x, weight.shape, weight)


def softmax(x):
    return 1e4 * x.softmax(1)


def argmax(x):
    return x.argmax(1)


def two_sums(x, y):
    return x.sum(1), y.sum(1)


def own_kernel(x):
    result = torch.empty_like(x)
    triton_red_centre[ROWS,](x, result, COLUMNS, 1024, num_warps=16)
    return result


SHAPES = {
    batch_norm: [(8, 3, 28, 28)],
    layer_norm: [(3, 4096), (4096,)],
    softmax: [(3, 20_001)],
    # Blocks get fewer warps only if there are many blocks.
    argmax: [(520, 2304)],
    two_sums: [(3, 8192), (5, 8192)],
    own_kernel: [(ROWS, COLUMNS)],
}
NORMS = batch_norm, layer_norm


def results(function, inputs, has_backward):
    inputs = [each.detach().requires_grad_(has_backward) for each in inputs]
    output = function(*inputs)
    if not has_backward:
        return output
    slopes = torch.arange(output.numel()).sin().view_as(output)
    return output, *torch.autograd.grad(output, inputs, slopes)


def assert_matches_eager(function, target="cuda:90", shapes=None, **options):
    with simt.virtual_gpu(target), triton_ext.enabled():
        inputs = [torch.randn(shape, device="cuda") + 3 for shape in shapes or SHAPES[function]]
        compiled = torch.compile(function, fullgraph=True, dynamic=False, options=options)
        ours, eager = (results(each, inputs, function in NORMS) for each in (compiled, function))
        torch.testing.assert_close(ours, eager, rtol=1e-4, atol=2e-5)


def retiled(launched):
    return [each for each in launched if (each.triton_ext_loops or {}).get("retiled")]


def with_other_warps(launched):
    return [each for each in retiled(launched) if each.num_warps != each.triton_ext_loops["warps_before"]]


@pytest.mark.parametrize("function", [*NORMS, softmax, argmax])
@pytest.mark.parametrize("target", simt.TARGETS)
def test_restructured_loops_give_eagers_answers(function, target, launched):
    assert_matches_eager(function, target)
    directions = {"backward" in each.name for each in retiled(launched)}
    assert directions == {False, function in NORMS}
    assert all(each.num_warps == each.triton_ext_loops["warps_after"] for each in retiled(launched))
    if function is layer_norm:
        assert any(each.triton_ext_loops["keeps_row"] for each in retiled(launched))
    if function is argmax:
        assert with_other_warps(launched)


def test_the_static_launcher_and_saved_parameters_have_the_compiled_count(launched, monkeypatch):
    """Inductor's fast launcher copies the first, and `cpp_wrapper` and AOTInductor read the second."""
    from torch._inductor import codecache
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    static = pytest.importorskip("torch._inductor.runtime.static_triton_launcher")
    kernels, saved, run = [], [], CachingAutotuner.run
    monkeypatch.setattr(
        CachingAutotuner, "run", lambda own, *a, **k: kernels.append(own) or run(own, *a, **k)
    )
    monkeypatch.setattr(codecache.CudaKernelParamCache, "set", lambda _, params, *rest: saved.append(params))
    assert_matches_eager(argmax, **{"triton.store_cubin": True})
    (launcher,) = kernels[0].launchers
    binary = launcher.bin
    binary._cubin_path = binary.metadata_group[f"{binary.name}.cubin"]
    counts = saved[-1]["num_warps"], static.StaticallyLaunchedCudaKernel(binary).num_warps
    assert counts == (launched[-1].num_warps,) * 2 and launcher.config.num_warps not in counts


@pytest.mark.once
def test_a_config_that_inductor_adds_for_occupancy_is_one_more_to_time(launched, monkeypatch):
    """`dynamic_scale_rblock` multiplies the real registers by the config's warps."""
    load = triton_driver.Driver.load_binary
    monkeypatch.setattr(triton_driver.Driver, "load_binary", lambda *args: (*load(*args)[:2], 128, 0, 1024))
    assert_matches_eager(argmax)
    assert len({each.hash for each in launched}) == 2
    assert with_other_warps(launched) == launched


def test_a_combo_kernel_gives_eagers_answers(launched, monkeypatch):
    from torch._inductor.scheduler import ForeachKernelSchedulerNode as Combo

    # Inductor's own grouping leaves out the CPU's nodes.
    monkeypatch.setattr(Combo, "group_algorithm_for_combo_kernels", lambda scheduler: [list(scheduler.nodes)])
    # From 2.16 it is asked only without this limit, which 2.11 lacks.
    if hasattr(config := torch._inductor.config, limit := "combo_kernel_peak_memory_pct_threshold"):
        monkeypatch.setattr(config, limit, None)
    assert_matches_eager(two_sums, combo_kernels=True, combo_kernel_allow_mixed_sizes=2)
    assert [each.triton_ext_loops["retiled"] for each in launched if each.triton_ext_generated] == [2]


@pytest.mark.once
def test_the_count_changes_under_any_name_that_inductor_gives(launched):
    assert_matches_eager(argmax, **{"aot_inductor.model_name_for_generated_files": "model"})
    assert with_other_warps(launched)[0].name.startswith("model_")


def test_a_cooperative_reduction_keeps_its_count(launched):
    assert_matches_eager(
        argmax,
        shapes=[(3, 8192)],
        **{"triton.cooperative_reductions": True, "triton.force_cooperative_reductions": True},
    )
    assert launched[-1].launch_cooperative_grid and not with_other_warps(launched)


def test_a_deterministic_graph_is_not_retiled(launched):
    assert_matches_eager(argmax, deterministic=True)
    assert launched and not retiled(launched)


def test_a_users_kernel_keeps_its_count_under_inductors_name_and_the_declaration(launched, monkeypatch):
    monkeypatch.setenv("TRITON_EXT_DISJOINT", ".")
    assert_matches_eager(own_kernel)
    assert [each.num_warps for each in retiled(launched)] == [16, 16]


def test_one_compile_for_dynamic_shapes_gives_eagers_answers_in_each_version(launched, monkeypatch):
    always_versioned(monkeypatch)
    with simt.virtual_gpu("cuda:90"), triton_ext.enabled():
        compiled = torch.compile(batch_norm, fullgraph=True, dynamic=True)
        for side in (28, 27):
            images = torch.randn((8, 3, side, side), device="cuda") + 3
            torch.testing.assert_close(compiled(images), batch_norm(images), rtol=1e-4, atol=2e-5)
    assert {"narrow-divisions", "align-sizes"} <= {
        step["name"] for each in launched for step in each.triton_ext_rewrites
    }
