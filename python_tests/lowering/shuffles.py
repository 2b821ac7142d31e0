"""Runs converts within one warp on the executor, to see which ones Triton lowers wrongly."""

import random

import numpy as np
import triton

from support.stage_passes import finalize, mark
from triton_ext import host, simt


def random_pair(seed, lane_bits=5):
    """Return two layouts, as lists of register and of lane bases, that differ by one shuffle at most."""
    chance = random.Random(seed)
    registers, copies = chance.randint(2, 4), chance.choice((0, 0, 1))
    bits = [1 << bit for bit in range(registers + lane_bits - copies)]
    source = bits[:registers], chance.sample(bits[registers:] + [0] * copies, lane_bits)
    reg, lane = chance.sample(source[0], registers), list(source[1])
    if chance.random() < 0.5:
        chance.shuffle(lane)
    if chance.random() < 0.9:
        here, there = chance.randrange(registers), chance.randrange(lane_bits)
        reg[here], lane[there] = lane[there], reg[here]
    pair = [source, ([basis for basis in reg if basis], lane)]
    return pair if chance.random() < 0.5 else pair[::-1]


def _size(pair):
    return sum(map(sum, pair[0])) + 1


def _convert(index, pair, element):
    def spelled(bases):
        return [[basis] for basis in bases]

    size, lines = _size(pair), []
    layouts = [
        f"#ttg.linear<{{register = {spelled(reg)}, lane = {spelled(lane)}, warp = [], block = []}}>"
        for reg, lane in pair
    ]
    values, pointers = (
        [f"tensor<{size}x{of}, {at}>" for at in layouts] for of in (element, f"!tt.ptr<{element}>")
    )
    for name, layout, pointer in zip("xy", layouts, pointers, strict=True):
        offsets, start = f"tensor<{size}xi32, {layout}>", index * 1024
        lines += [
            f"%{name}i@ = tt.make_range {{start = {start} : i32, end = {start + size} : i32}} : {offsets}",
            f"%{name}b@ = tt.splat %{name} : !tt.ptr<{element}> -> {pointer}",
            f"%{name}p@ = tt.addptr %{name}b@, %{name}i@ : {pointer}, {offsets}",
        ]
    lines += [
        f"%a@ = tt.load %xp@ : {pointers[0]}",
        f"%b@ = ttg.convert_layout %a@ : {values[0]} -> {values[1]}",
        f"tt.store %yp@, %b@ : {pointers[1]}",
    ]
    return "\n".join(lines).replace("@", str(index))


def wrong_pairs(pairs, bits, finish=False, target="cuda:90"):
    """Return the pairs whose convert of integers of `bits` loses elements, with `finish` or without."""
    gpu, element = host.gpu_target(target), f"i{bits}"
    body = "\n".join(_convert(index, pair, element) for index, pair in enumerate(pairs))
    text = f"""module attributes {{"ttg.num-warps" = 1 : i32, "ttg.num-ctas" = 1 : i32,
        "ttg.threads-per-warp" = {gpu.warp_size} : i32, ttg.target = "{target}"}} {{
      tt.func public @kernel(%x: !tt.ptr<{element}>, %y: !tt.ptr<{element}>) {{ {body} tt.return }} }}"""
    module = host.parse(text, host.new_context())
    if finish:
        marked = mark(host.generic_form(module), gpu.warp_size)
        module = host.parse(finalize(marked, marked)[0], module.context)
    backend, stages = triton.compiler.make_backend(gpu), {}
    options = backend.parse_options({"num_warps": 1})
    backend.add_stages(stages, options, triton.backends.compiler.Language.TRITON)
    metadata = {"target": gpu, **vars(options)}
    program = simt.Program(
        stages["llir"](module, metadata), "", ("x", "y"), 1, gpu.warp_size, metadata["shared"], target
    )
    x = np.random.default_rng(0).integers(-128, 128, (len(pairs), 1024)).astype(f"int{bits}")
    y = np.zeros_like(x)
    simt.execute(program, (1,), dict(x=x, y=y))
    return [
        pair for pair, *rows in zip(pairs, x, y, strict=True) if (rows[0] != rows[1])[: _size(pair)].any()
    ]
