"""Gives a distributed program torch's fake process groups, which wait for no other rank and send nothing."""

import inspect
import os
from typing import Any

import torch.distributed

from ...core.patching import Patcher
from ...simt.driver.triton_driver import returning

_BACKEND = "fake"


def _start(stock: Any, *args: Any, **kwargs: Any) -> Any:
    # This import registers the backend.
    from torch.testing._internal.distributed import fake_pg  # noqa: F401

    given = inspect.signature(stock).bind(*args, **kwargs).arguments
    place = {
        name: given[name] if given.get(name, -1) >= 0 else int(os.environ.get(name.upper(), alone))
        for name, alone in (("rank", 0), ("world_size", 1))
    }
    return stock(_BACKEND, store=torch.distributed.HashStore(), **place)


def _new_group(stock: Any, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(stock).bind(*args, **kwargs)
    call.arguments.update(backend=torch.distributed.Backend(_BACKEND), backend_options=None)
    return stock(*call.args, **call.kwargs)


def install(patches: Patcher) -> None:
    if torch.distributed.is_available():
        groups = torch.distributed.distributed_c10d
        patches.set(
            torch.distributed, "init_process_group", patches.wrap(groups, "init_process_group", _start)
        )
        patches.wrap(groups, "_new_process_group_helper", _new_group)
        # To average gradients, the reducer would time itself with the driver's events.
        never = property(returning(False), returning(None))
        patches.set(torch.nn.parallel.DistributedDataParallel, "require_backward_grad_sync", never)
