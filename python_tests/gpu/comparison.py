"""Launches a case between guard bytes, with our layouts and with stock's, and compares the outputs."""

from examples.kernels.arrays import widen
from examples.kernels.device import Guarded, tensors_of, uncached
from examples.kernels.executor import stock_is_wrong
from examples.modes import layouts
from gpu import torch_references


def launch_on_gpu(kernel, grid, arguments, num_warps):
    uncached(kernel)[grid](**tensors_of(arguments), num_warps=num_warps)


def _outputs(case, problem, device, launch):
    arguments = problem.map_arrays(lambda array: Guarded(array, device))
    launch(problem.kernel, problem.grid(arguments), arguments, case.num_warps)
    buffers = {name: value for name, value in arguments.items() if isinstance(value, Guarded)}
    touched = [name for name, buffer in buffers.items() if not buffer.guards_intact()]
    assert not touched, f"the guard bytes of {touched} were overwritten"
    return {name: buffer.read() for name, buffer in buffers.items()}


def compare(case, backend, device="cuda", launch=launch_on_gpu):
    problem = case.build()
    expected = torch_references.expected(case, problem)
    with layouts("cheapest"):
        ours = _outputs(case, problem, device, launch)
    problem.check(ours, expected)
    if not stock_is_wrong(case, backend):
        with layouts("stock"):
            stock = _outputs(case, problem, device, launch)
        problem.check(ours, {name: widen(stock[name]) for name in expected})
