"""Pieces for writing small TTGIR kernels by hand."""

from triton_ext import host


def blocked(elements, lanes, warps, order):
    counts = f"sizePerThread = {elements}, threadsPerWarp = {lanes}, warpsPerCTA = {warps}"
    return f"#ttg.blocked<{{{counts}, order = {order}}}>"


ONE, FOUR = blocked([1], [32], [4], [0]), blocked([4], [32], [4], [0])


def kernel(body, target="cuda:90"):
    """Return the generic form of a kernel whose body starts on line 3."""
    text = (
        'module attributes {"ttg.num-warps" = 4 : i32, "ttg.num-ctas" = 1 : i32, '
        f'ttg.target = "{target}", "ttg.threads-per-warp" = 32 : i32}} {{\n'
        f"tt.func public @kernel(%p: !tt.ptr<f32>, %q: !tt.ptr<f32>) {{{body}tt.return }} }}"
    )
    return host.generic_form(host.parse(text, host.new_context()))


def pointers(name, base, layout, size=1024, start=0):
    index, pointer = f"tensor<{size}xi32, {layout}>", f"tensor<{size}x!tt.ptr<f32>, {layout}>"
    return (
        f"%{name}_i = tt.make_range {{start = {start} : i32, end = {start + size} : i32}} : {index} "
        f"%{name}_b = tt.splat %{base} : !tt.ptr<f32> -> {pointer} "
        f"%{name} = tt.addptr %{name}_b, %{name}_i : {pointer}, {index}"
    )
