"""Makes the choices among the vendor's kernels for which torch would ask the driver.

They decide the layouts and the saved tensors that the Triton kernels around them see.
"""

import functools
import warnings
from typing import Any

import torch

from ...core.patching import Patcher
from ...simt.driver.triton_driver import returning

_LONGEST_FLASH_HEAD = 256
_MASK_ALIGNMENT = 8


def _aligned(mask: Any) -> Any:
    """Torch pads the rows of a mask for the memory-efficient kernel."""
    length = mask.shape[-1]
    padding = -length % _MASK_ALIGNMENT
    return torch.nn.functional.pad(mask, (0, padding))[..., :length] if padding else mask


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    aten, backends, head = torch.ops.aten, torch.backends.cuda, query.shape[-1]
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, query.new_zeros(()), -torch.inf)
    is_half = query.dtype in (torch.float16, torch.bfloat16)
    if query.is_cuda and query.dim() == 4 and query.dtype != torch.float64 and head % 8 == 0:
        fits_flash = is_half and attn_mask is None and value.shape[-1] == head <= _LONGEST_FLASH_HEAD
        if fits_flash and (backends.flash_sdp_enabled() or backends.cudnn_sdp_enabled()):
            return aten._scaled_dot_product_flash_attention(
                query, key, value, dropout_p, is_causal, scale=scale
            )[0]
        if backends.mem_efficient_sdp_enabled() and query.shape[1] == key.shape[1]:
            bias = None if attn_mask is None else _aligned(attn_mask).expand(*query.shape[:3], key.shape[2])
            trains = torch.is_grad_enabled() and any(each.requires_grad for each in (query, key, value))
            return aten._scaled_dot_product_efficient_attention(
                query, key, value, bias, trains, dropout_p, is_causal, scale=scale
            )[0]
    return aten._scaled_dot_product_attention_math(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )[0]


def _convolution(stock: Any, images: Any, *args: Any, **kwargs: Any) -> Any:
    """Fake tensors ask this to tell whether the result is channels last."""
    if images.is_cuda and torch.backends.cudnn.enabled:
        return torch._C._ConvBackend.Cudnn
    return stock(images, *args, **kwargs)


def _without_cudnn(function: Any, *args: Any) -> Any:
    """Its recurrent layers ask the driver how to lay out their weights."""
    was_enabled = torch._C._get_cudnn_enabled()
    torch._C._set_cudnn_enabled(False)
    try:
        return function(*args)
    finally:
        torch._C._set_cudnn_enabled(was_enabled)


def install(patches: Patcher) -> None:
    patches.wrap(torch._C, "_select_conv_backend", _convolution)
    patches.wrap(torch.nn.RNNBase, "flatten_parameters", returning(None))
    for name in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        patches.set(torch._VF, name, functools.partial(_without_cudnn, getattr(torch._VF, name)))
    library = torch.library.Library("aten", "IMPL")
    patches.callback(library._destroy)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        library.impl("scaled_dot_product_attention", _attention, "CompositeImplicitAutograd")
