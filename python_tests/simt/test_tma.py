"""Tensor descriptors on cuda:90, where TMA copies and mbarriers serve them. Stock's code against NumPy."""

import re
from unittest import mock

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.runtime import _allocation
from triton.tools.tensor_descriptor import TensorDescriptor

from support.against_stock import normal, whole
from support.numpy_tensors import Tensor
from triton_ext import simt


def aligned(array):
    room = np.zeros(array.nbytes + 128, np.uint8)
    copy = room[-room.ctypes.data % 128 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.fixture(autouse=True)
def gpu():
    before = _allocation._allocator.get()
    triton.set_allocator(lambda size, *_: Tensor(aligned(np.zeros(size, np.uint8))))
    with simt.virtual_gpu("cuda:90"):
        yield
    triton.set_allocator(before)


def describe(array, block, **options):
    tensor = Tensor(array)
    tensor.element_size = lambda: array.itemsize
    tensor.dtype = mock.Mock(itemsize=array.itemsize, __str__=lambda _: str(array.dtype))
    return TensorDescriptor(
        tensor, list(array.shape), [s // array.itemsize for s in array.strides], block, **options
    )


@triton.jit
def read_box(source, out, corner, SIZE: tl.constexpr):
    tl.store(out + tl.arange(0, SIZE), source.load(corner).reshape(SIZE))


@triton.jit
def write_box(target, x, corner, SIZE: tl.constexpr, HOW: tl.constexpr):
    box = tl.load(x + tl.arange(0, SIZE)).reshape(target.block_shape)
    if HOW == "store":
        target.store(corner, box)
    elif HOW == "add":
        target.atomic_add(corner, box)
    elif HOW == "min":
        target.atomic_min(corner, box)
    else:
        target.atomic_xor(corner, box)


def load(array, block, corner, **options):
    out = np.zeros(block, array.dtype)
    kernel = read_box[(1,)](describe(array, block, **options), Tensor(out), corner, out.size)
    assert "cp.async.bulk.tensor" in kernel.asm["llir"]
    return out


def window(corner, block):
    return tuple(slice(start, start + size) for start, size in zip(corner, block, strict=True))


# Between them, these have every rank and swizzle. Each hangs over the end of its tensor.
BOXES = [
    (np.float32, [64], (16,)),
    (np.int8, [8, 32], (3, 16)),
    (np.float16, [8, 32], (3, 8)),
    (np.float32, [2, 8, 64], (2, 3, 4)),
    (np.float64, [2, 2, 2, 2], (2, 0, 3, 2)),
    (np.int16, [2, 2, 2, 8, 16], (0, 2, 0, 3, 8)),
]


def tensors(dtype, block, corner):
    """Return an array with room for the box, and a view of it that ends one element short each way."""
    room = aligned((normal(*np.add(corner, block)) * 30).astype(dtype))
    return room, room[(slice(-1),) * len(block)]


@pytest.mark.parametrize(("dtype", "block", "corner"), BOXES, ids=str)
def test_a_load_is_zero_beyond_the_tensor(dtype, block, corner):
    _, tensor = tensors(dtype, block, corner)
    np.testing.assert_array_equal(load(tensor, block, corner), np.pad(tensor, (0, 1))[window(corner, block)])


@pytest.mark.parametrize(("dtype", "block", "corner"), BOXES[::2], ids=str)
def test_a_store_stops_at_the_end_of_the_tensor(dtype, block, corner):
    (room, tensor), box = tensors(dtype, block, corner), whole(*block, dtype=dtype)
    expected, inner = room.copy(), (slice(-1),) * len(block)
    expected[window(corner, block)][inner] = box[inner]
    write_box[(1,)](describe(tensor, block), Tensor(box), corner, box.size, "store")
    np.testing.assert_array_equal(room, expected)


def test_a_load_may_start_before_the_tensor_and_pad_with_nan():
    tensor = aligned(normal(4, 8))
    expected = np.pad(tensor, ((2, 2), (4, 4)), constant_values=np.nan)
    np.testing.assert_array_equal(load(tensor, [8, 16], (-2, -4), padding="nan"), expected)


@pytest.mark.skipif(
    not hasattr(TensorDescriptor, "round_f32_to_tf32"), reason="this release cannot ask for it"
)
def test_a_load_rounds_to_tf32_with_ties_to_even():
    tensor = aligned((1 + np.arange(32) / 4096).astype(np.float32))
    found = load(tensor, [32], (0,), round_f32_to_tf32=True)
    np.testing.assert_array_equal(found, 1 + np.rint(np.arange(32) / 4) / 1024)


@pytest.mark.parametrize(
    ("how", "dtype", "combine"),
    [
        ("add", np.float16, np.add),
        ("min", np.int32, np.minimum),
        ("min", np.uint32, np.minimum),
        ("xor", np.int32, np.bitwise_xor),
    ],
)
def test_programs_reduce_into_one_box_without_a_race(how, dtype, combine):
    tensor, box = aligned(whole(8, 32, dtype=dtype, seed=1)), whole(8, 32, dtype=dtype, seed=2)
    expected = combine.reduce([tensor, box, box, box])
    write_box[(3,)](describe(tensor, [8, 32]), Tensor(box), (0, 0), box.size, how)
    np.testing.assert_array_equal(tensor, expected)


def test_a_box_that_starts_off_16_bytes_is_an_error():
    with pytest.raises(simt.BadAccess, match="starts off a multiple of 16 bytes"):
        load(aligned(normal(128)), [64], (3,))


@pytest.mark.parametrize("how", ["store", "add"])
@pytest.mark.parametrize("corner", [(-1, 0), (0, -4)], ids=str)
def test_a_store_may_not_start_before_the_tensor(corner, how):
    tensor, box = aligned(np.zeros((8, 32), np.float32)), normal(8, 32)
    with pytest.raises(simt.BadAccess, match=re.escape(f"negative corner {list(corner)}")):
        write_box[(1,)](describe(tensor, [8, 32]), Tensor(box), corner, box.size, how)
    assert not tensor.any()


@triton.jit
def product(a, b, out, rows, depth):
    left = tl.make_tensor_descriptor(a, [rows, depth], [depth, 1], [64, 32])
    right = tl.make_tensor_descriptor(b, [depth, 32], [32, 1], [32, 32])
    result = tl.make_tensor_descriptor(out, [3 * rows, 32], [32, 1], [64, 32])
    row, total = tl.program_id(0) * 64, tl.zeros((64, 32), tl.float32)
    for start in range(0, depth, 32):
        total = tl.dot(left.load([row, start]), right.load([start, 0]), total)
    for copy in tl.static_range(3):
        result.store([copy * rows + row, 0], total + copy)


def run_product(pattern, replacement):
    a, b = (aligned(whole(*shape, dtype=np.float16)) for shape in ((128, 240), (240, 32)))
    out = aligned(np.zeros((3, 128, 32), np.float32))
    arguments = Tensor(a), Tensor(b), Tensor(out), 128, 240
    kernel = product.warmup(*arguments, grid=(2,), num_stages=3)
    llir, edits = re.subn(pattern, replacement, kernel.asm["llir"])
    assert edits
    with mock.patch.dict(kernel.asm, llir=llir):
        kernel[(2, 1, 1)](*arguments)
    np.testing.assert_array_equal(out, [a @ b + copy for copy in range(3)])


def test_descriptors_made_on_the_device_feed_a_pipelined_product():
    run_product(r"tensormap\.replace", r"\g<0>")


PROXY_FENCE = r".*call void.*fence\.proxy\.async.*\n"
FAULTS = {
    "no wait for a load": (r".*mbarrier\.try_wait.*\n", "", simt.Race, "read before the wait"),
    "no wait for a store": (
        r".*call void @llvm\.nvvm\.cp\.async\.bulk\.wait.*\n",
        "",
        simt.Race,
        "written before the wait for an asynchronous read",
    ),
    "no proxy fence": (
        PROXY_FENCE,
        "",
        simt.Race,
        "no `fence.proxy.async` between a write of shared byte",
    ),
    "a fence for global memory": (
        PROXY_FENCE,
        '  call void asm sideeffect "fence.proxy.async.global;", ""()\n',
        simt.Race,
        "no `fence.proxy.async`",
    ),
    "no fence for the map": (
        r"@\$\d+ fence\.proxy\.tensormap::generic\.acquire[^;]*;",
        "",
        simt.Race,
        r"(?s)before the use of the tensor map at byte \d+ of `scratch memory`.*make_tensor_descriptor",
    ),
    "too many bytes expected": (
        r", 6144;",
        ", 6160;",
        simt.ExecutionError,
        "never ends.* 0 arrivals and 16 bytes",
    ),
    "too many arrivals expected": (
        r"(init\S* \[\$1\]), 1;",
        r"\1, 2;",
        simt.ExecutionError,
        "never ends.* 1 arrivals",
    ),
    "no init": (r".*mbarrier\.init.*\n", "", simt.ExecutionError, "not an initialised mbarrier"),
    "im2col": (r"\.global\.mbarrier", ".global.im2col.mbarrier", simt.UnknownInstruction, "im2col"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_code_is_noticed(fault):
    pattern, replacement, error, message = FAULTS[fault]
    with pytest.raises(error, match=message):
        run_product(pattern, replacement)


@triton.jit
def add_boxes(source, target, count):
    total = tl.zeros([8, 32], tl.float32)
    for step in range(count):
        total += source.load([8 * step, 0])
    target.store([0, 0], total)


def test_each_missing_proxy_fence_is_named_and_may_be_a_warning():
    source, target = aligned(whole(24, 32)), aligned(np.zeros((8, 32), np.float32))
    arguments = describe(source, [8, 32]), describe(target, [8, 32]), 3
    kernel = add_boxes[(1,)](*arguments, num_stages=1)
    llir, faults = (
        kernel.asm["llir"],
        ["a read of .* an asynchronous write", "a write of .* an asynchronous read"],
    )
    for fence, fault in zip(re.finditer(PROXY_FENCE, llir), faults, strict=True):
        target[...] = 0
        with (
            mock.patch.dict(kernel.asm, llir=llir[: fence.start()] + llir[fence.end() :]),
            simt.virtual_gpu("cuda:90", races="warn"),
            pytest.warns(simt.RaceWarning, match=f"kernel `add_boxes`: .*{fault}"),
        ):
            kernel[(1, 1, 1)](*arguments)
        np.testing.assert_array_equal(target, source.reshape(3, 8, 32).sum(axis=0))
