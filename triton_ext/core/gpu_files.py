"""The file of a GPU's speeds that `triton-ext calibrate` writes and TRITON_EXT_GPU applies.

It has the format of the built-in files (docs/cost-model.md), and may leave any figure to those.
"""

import re
import warnings
from typing import Any

from . import files, library, virtual_files
from .errors import StaleFileWarning, TritonExtError

FORMAT_VERSION = 1
_PASS = "use-gpu"
_REFUSED = "virtual"
"""Takes the place of all that a file says, if it was made on a virtual GPU and none is on."""


def describe(target: str, first: str = "") -> dict[str, Any]:
    """Return the `name`, `speeds` and `capacities` of a target's GPU. `first` comes from `passes_for`."""
    # The library refuses an empty module.
    anything = '"arith.constant"() <{value = 0 : i32}> : () -> i32'
    module = f'"builtin.module"() ({{%0 = {anything}}}) {{ttg.target = "{target}"}} : () -> ()'
    return dict(library.run(module, first + _PASS, 0).report[_PASS])


def condense(path: str) -> str:
    """Return the file's target, a space, and the pass that applies it."""
    found = files.read_versioned(path, FORMAT_VERSION, "calibrate", name=str, figures=dict)
    known, speeds = describe("cuda:90"), []
    for key, figure in found["figures"].items():
        if key not in known["speeds"] | known["capacities"]:
            raise TritonExtError(f"{path}: no figure is called {key!r}")
        if not isinstance(figure, dict) or type(figure.get("value")) not in (int, float):
            raise TritonExtError(f'{path}: {key} has no number as its "value"')
        if key in known["speeds"]:
            speeds.append(f"{key}:{figure['value']}")
    if not re.fullmatch(r"(\w+:[\w-]+)?", target := str(found.get("target", "")).lower()):
        raise TritonExtError(f"{path}: its target is {target!r}, and not a name such as cuda:90")
    name = re.sub(r"[^\w.-]+", "_", found["name"], flags=re.A)[:80] or "unnamed"
    use = f"{_PASS}{{name={name}{' speeds=' * bool(speeds)}{','.join(speeds)}}},"
    try:
        describe("cuda:90", use)
    except TritonExtError as error:
        raise TritonExtError(f"{path}: {error}") from None
    return renew(f"{target} {use}")


def renew(condensed: str) -> str:
    """Take what `condense` gave, perhaps in another process, and return what applies here and now."""
    return _REFUSED if virtual_files.is_refused(condensed.partition("{name=")[2]) else condensed


def passes_for(condensed: str, target: str) -> str:
    """Return the start of a pipeline that predicts for the file's GPU. It is empty if none applies."""
    measured_on, _, use = condensed.partition(" ")
    if measured_on in ("", target):
        return use
    origin = "made on a virtual GPU" if condensed == _REFUSED else f"measured on {measured_on}"
    message = f"TRITON_EXT_GPU: the file was {origin}, so {target} gets the built-in one"
    warnings.warn(message, StaleFileWarning, stacklevel=1)
    return ""
