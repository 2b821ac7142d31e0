"""The program that `verify` and `bench` run for saved launches. It takes a pattern of names, and paths."""

import re
import sys
from pathlib import Path

from tqdm import tqdm

from ..core.errors import TritonExtError
from ..trials import saved_launches
from ..trials.replaying import replay


def main(only: str, *names: str) -> int:
    """Make each launch once. One that fails does not keep the others from their turn."""
    status, paths = 0, dict.fromkeys(path for name in names for path in saved_launches(Path(name)))
    for path in tqdm(paths, "launches", leave=False, disable=None):
        try:
            replay(path, re.compile(only))
        except TritonExtError as error:
            print(f"triton-ext: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
