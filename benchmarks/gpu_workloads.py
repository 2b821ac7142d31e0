"""The sizes at which the GPU benchmark runs each kernel."""

from dataclasses import dataclass

from examples.kernels import (
    control,
    movement,
    norms,
    ordering,
    scans,
    softmax,
    tensor_cores,
    updates,
    welford,
)
from examples.kernels.problem import Problem
from examples.kernels.suite import Builder

# Each builder's parameters, small and large. A small launch is bound by latency. A large one moves about
# 100 MB or more, twice an H100's L2 cache; the tensor-core kernels are bound by arithmetic.
_SIZES: dict[Builder, tuple[tuple[int | str, ...], tuple[int | str, ...]]] = {
    welford.batch_norm: ((256, 512, "bf16"), (2048, 16384, "bf16")),
    welford.batch_norm_parts: ((3, 512, "fp32"), (3, 1 << 21, "fp32")),
    welford.var_mean: ((512, 512, "fp32"), (65536, 512, "fp32")),
    norms.layer_norm: ((256, 1024, "bf16"), (32768, 1024, "bf16")),
    norms.layer_norm_backward: ((256, 1024, "fp16"), (16384, 1024, "fp16")),
    norms.rms_norm: ((256, 1024, "bf16"), (32768, 1024, "bf16")),
    norms.rms_norm_backward: ((256, 1024, "bf16"), (16384, 1024, "bf16")),
    norms.group_norm: ((4, 32, 8, 256, "fp16"), (512, 32, 8, 256, "fp16")),
    norms.group_norm_backward: ((4, 32, 8, 256, "fp32"), (128, 32, 8, 256, "fp32")),
    softmax.online_softmax: ((128, 2048, "fp32"), (8192, 2048, "fp32")),
    softmax.cross_entropy: ((256, 1008, "bf16"), (32768, 1008, "bf16")),
    ordering.arg_extremes: ((512, 512, 1, "fp32"), (65536, 512, 1, "fp32")),
    ordering.subtract_argmax: ((2048, 128, "fp16"), (131072, 128, "fp16")),
    ordering.sort: ((1024, 128, "fp32"), (131072, 128, "fp32")),
    ordering.top_k: ((1024, 64, 8, "fp32"), (393216, 64, 8, "fp32")),
    scans.cummax: ((256, 512, "bf16"), (16384, 512, "bf16")),
    scans.recurrence: ((256, 1024, "bf16"), (1024, 16384, "bf16")),
    movement.transpose_add: ((512, 512, "fp16"), (4096, 4096, "fp16")),
    movement.channels_last: ((4, 64, 1024, "bf16"), (128, 64, 4096, "bf16")),
    movement.gather: ((1024, 128, 32, "fp32"), (131072, 128, 32, "fp32")),
    movement.embedding_sum: ((1024, 128, 4, "fp32"), (131072, 128, 4, "fp32")),
    movement.rotary: ((1024, 64, "bf16"), (131072, 64, "bf16")),
    updates.histogram: ((1 << 17, 256), (3 << 24, 256)),
    updates.scatter_add: ((1024, 128, "fp32"), (196608, 128, "fp32")),
    updates.take_tickets: ((512, 512, "fp32"), (32768, 512, "fp32")),
    updates.advance_state: ((16, 16384, "fp32"), (16, 1 << 20, "fp32")),
    updates.centre_in_place: ((512, 512, "fp32"), (65536, 512, "fp32")),
    control.halve_until_small: ((512, 512, "fp32"), (32768, 512, "fp32")),
    control.per_matrix_mode: ((64, 64, "fp32"), (4096, 64, "fp32")),
    tensor_cores.linear_relu: ((512, 512, 512, "fp16"), (4096, 4096, 1024, "fp16")),
    tensor_cores.best_match: ((2048, 128, 128, "fp16"), (131072, 128, 256, "fp16")),
    tensor_cores.attention: ((8, 512, 64, "bf16"), (64, 2048, 64, "bf16")),
}


@dataclass(frozen=True)
class Workload:
    builder: Builder
    size: str
    parameters: tuple[int | str, ...]

    @property
    def name(self) -> str:
        return f"{self.builder.__name__} {self.size}"

    def build(self) -> Problem:
        return self.builder(*self.parameters)


WORKLOADS = [
    Workload(builder, size, parameters)
    for builder, sizes in _SIZES.items()
    for size, parameters in zip(("small", "large"), sizes, strict=True)
]
