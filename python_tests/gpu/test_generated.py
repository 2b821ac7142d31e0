"""The fuzzer's kernels on a real GPU, which must give what the executor gave."""

import os

import pytest

from examples.kernels.arrays import map_arrays, widen
from fuzz import trial
from fuzz.kinds import KINDS
from triton_ext import simt
from triton_ext.trials import clock

torch = pytest.importorskip("torch", reason="the GPU suite needs torch")

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 1))


def run_on_gpu(kernel, seed, mode):
    from examples.kernels.device import Guarded, tensors_of

    arguments = map_arrays(kernel.arguments, lambda array: Guarded(array, "cuda"))
    tensors = tensors_of(arguments)
    tensors |= {name: tensors[name][count:] for name, count in kernel.terms.offsets.items()}
    with trial.jitted(kernel, seed, mode) as function:
        function[(kernel.programs,)](**tensors, num_warps=kernel.num_warps)
    arrays = {name: value for name, value in arguments.items() if isinstance(value, Guarded)}
    assert all(array.guards_intact() for array in arrays.values())
    return {name: widen(array.read()) for name, array in arrays.items()}


def differences(kernel, seed, target, mode):
    """Return the arrays that the GPU gets otherwise, or None if there is no one right answer."""
    executed = trial.run_on_executor(kernel, trial.compile_generated(kernel, seed, target, mode))
    if executed.error or executed.races:
        return None
    found, expected = run_on_gpu(kernel, seed, mode), executed.arrays
    return [name for name in found if kernel.terms.wrong(name, found[name], expected[name]).any()]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA or ROCm GPU")
@pytest.mark.parametrize(("seed", "kind"), list(enumerate([*KINDS] * ROUNDS)))
def test_the_gpu_agrees_with_the_executor(seed, kind):
    if (gpu := clock.find_gpu()).is_virtual or gpu.target not in simt.TARGETS:
        pytest.skip(f"this needs a real {' or '.join(simt.TARGETS)}")
    # The guard has no say in random layouts, so every rewrite that applies is run.
    mode = "random" if seed // len(KINDS) % 2 == seed % len(KINDS) % 2 else "cheapest"
    kernel = trial.kernel_of(seed, gpu.target, mode, [kind])
    if (wrong := differences(kernel, seed, gpu.target, mode)) is None:
        pytest.skip("the kernel races or faults, as the fuzzer lets it where stock does")
    assert not wrong, kernel.source
