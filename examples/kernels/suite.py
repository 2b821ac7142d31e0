"""The launches that the regression suite makes, on a GPU and on the CPU executor alike."""

from collections.abc import Callable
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

Builder = Callable[..., Problem]


@dataclass(frozen=True)
class Case:
    builder: Builder
    parameters: tuple[int | str, ...]
    num_warps: int

    @property
    def name(self) -> str:
        return "-".join([self.builder.__name__, *map(str, self.parameters), f"w{self.num_warps}"])

    def build(self) -> Problem:
        return self.builder(*self.parameters)


def _cases(table: dict[Builder, list[tuple[int | str, ...]]]) -> list[Case]:
    return [Case(builder, row[:-1], int(row[-1])) for builder, rows in table.items() for row in rows]


# Each row holds a builder's parameters and then the number of warps. Sizes that are multiples of 16 let
# Triton vectorise, and the others do not; nearly all need masks.
_SCALAR_CASES = _cases(
    {
        welford.batch_norm: [(100, 48, "fp32", 4), (70, 37, "fp16", 1), (96, 64, "bf16", 8)],
        welford.batch_norm_parts: [(3, 128, "fp32", 4), (3, 200, "fp16", 2), (7, 144, "bf16", 8)],
        welford.var_mean: [(19, 208, "fp32", 4), (16, 33, "fp16", 1), (32, 512, "bf16", 8)],
        norms.layer_norm: [(10, 768, "fp32", 8), (7, 100, "fp16", 2), (16, 64, "bf16", 4)],
        norms.layer_norm_backward: [(10, 100, "fp32", 1), (16, 384, "fp16", 4), (9, 1024, "bf16", 8)],
        norms.rms_norm: [(6, 50, "fp32", 2), (9, 1024, "fp16", 8), (16, 320, "bf16", 4)],
        norms.rms_norm_backward: [(16, 256, "fp32", 4), (7, 96, "fp16", 1), (10, 333, "bf16", 8)],
        norms.group_norm: [(2, 3, 6, 49, "fp32", 2), (2, 2, 8, 256, "fp16", 8), (1, 4, 3, 144, "bf16", 4)],
        norms.group_norm_backward: [
            (2, 2, 8, 80, "fp32", 4),
            (2, 3, 5, 49, "fp16", 1),
            (2, 2, 4, 512, "bf16", 8),
        ],
        softmax.online_softmax: [(6, 700, "fp32", 4), (9, 48, "fp16", 1), (8, 1024, "bf16", 8)],
        softmax.cross_entropy: [(10, 400, "fp32", 8), (16, 512, "fp16", 4), (7, 37, "bf16", 2)],
        ordering.arg_extremes: [
            (20, 100, 1, "fp32", 4),
            (16, 256, 1, "bf16", 8),
            (24, 80, 0, "fp16", 2),
            (50, 45, 0, "fp32", 8),
        ],
        ordering.subtract_argmax: [(20, 30, "fp32", 1), (32, 64, "fp16", 4), (40, 112, "bf16", 8)],
        ordering.sort: [(7, 50, "fp32", 2), (8, 128, "fp16", 4), (5, 16, "bf16", 1)],
        ordering.top_k: [(7, 50, 4, "fp32", 1), (8, 64, 8, "fp16", 4), (6, 32, 2, "bf16", 8)],
        scans.cummax: [(7, 100, "fp32", 2), (8, 48, "fp16", 8), (8, 512, "bf16", 4)],
        scans.recurrence: [(70, 48, "fp32", 4), (40, 37, "fp16", 2), (96, 64, "bf16", 8)],
        movement.transpose_add: [(48, 80, "fp32", 8), (37, 70, "fp16", 2), (64, 128, "bf16", 4)],
        movement.channels_last: [(3, 6, 50, "fp32", 1), (2, 32, 64, "fp16", 4), (3, 16, 48, "bf16", 8)],
        movement.gather: [(12, 50, 20, "fp32", 2), (16, 128, 32, "fp16", 4), (9, 64, 64, "bf16", 8)],
        movement.embedding_sum: [(20, 48, 3, "fp32", 4), (33, 20, 2, "fp16", 1), (32, 128, 4, "bf16", 8)],
        movement.rotary: [(20, 12, "fp32", 1), (32, 32, "fp16", 4), (24, 48, "bf16", 8)],
        updates.histogram: [(2500, 50, 4), (2048, 256, 8), (700, 7, 2)],
        updates.scatter_add: [(30, 5, "fp32", 8), (32, 64, "fp16", 4), (21, 37, "bf16", 2)],
        updates.take_tickets: [(10, 100, "fp32", 8), (16, 256, "fp16", 4), (3, 16, "bf16", 1)],
        updates.advance_state: [(16, 1024, "fp32", 4), (5, 600, "fp16", 2), (12, 528, "bf16", 8)],
        updates.centre_in_place: [(12, 20, "fp32", 4), (16, 256, "fp16", 8), (9, 77, "bf16", 2)],
        control.halve_until_small: [(14, 100, "fp32", 4), (16, 256, "fp16", 8), (9, 20, "bf16", 1)],
        control.per_matrix_mode: [(5, 20, "fp32", 2), (4, 64, "fp16", 8), (6, 32, "bf16", 4)],
    }
)
TENSOR_CORE_CASES = _cases(
    {
        tensor_cores.linear_relu: [(128, 192, 96, "fp16", 4), (70, 100, 50, "bf16", 8)],
        tensor_cores.best_match: [(100, 50, 40, "fp16", 2), (128, 64, 96, "bf16", 4)],
        tensor_cores.attention: [(2, 192, 64, "fp16", 4), (3, 100, 32, "bf16", 8)],
    }
)
CASES = _SCALAR_CASES + TENSOR_CORE_CASES
