"""What the executor's record of global accesses shows, and the final numbers do not."""

import numpy as np


def collisions(accesses, names):
    """Describe each of these arrays in which two threads write one byte.

    The executor lets the last lane win, and gives atomics their turns by thread. A GPU promises neither.
    """
    descriptions = {}
    for name in sorted(names):
        writes = [
            ((access.offsets[:, None] + np.arange(access.width)) << 32 | access.threads[:, None]).ravel()
            for access in accesses
            if access.region.name == name and access.kind != "read"
        ]
        places = np.unique(np.concatenate(writes or [np.zeros(0, np.int64)])) >> 32
        if (shared := places[1:][places[1:] == places[:-1]]).size:
            descriptions[name] = f"threads collide on byte {shared[0]} of `{name}`"
    return descriptions


def bytes_read(accesses, names):
    """Return how many bytes all the threads together read of each of these arrays."""
    reads = [access for access in accesses if access.kind == "read"]
    return {
        name: sum(len(read.threads) * read.width for read in reads if read.region.name == name)
        for name in names
    }
