"""Makes torch treat the virtual GPU as its own.

Every tensor stays on the CPU. The program is told that there is a GPU, and what it sends there is sent to the
CPU. Torch's own code is told that there is none, since it would go on to call the vendor's libraries.
"""

import contextlib
from collections.abc import Iterator

from ....core.patching import Patcher
from ..triton_driver import Driver


@contextlib.contextmanager
def standing_in(driver: Driver) -> Iterator[None]:
    def install(_: object) -> None:
        # These import torch, so they wait until the program has.
        from . import cuda, dynamo, hiding, inductor, templates, tensors

        hiding.install()
        for part in (cuda, tensors, dynamo, inductor, templates):
            part.install(patches, driver)

    with Patcher() as patches:
        patches.when_imported("torch", install)
        yield
