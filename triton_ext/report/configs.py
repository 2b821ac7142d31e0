"""Words what tells the variants of one kernel apart, such as `BLOCK=128 warps=4`."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_OPTIONS = {
    **{"num_warps": "warps", "num_stages": "stages", "num_ctas": "ctas", "enable_fp_fusion": "fp_fusion"},
    **{name: name for name in ("maxnreg", "waves_per_eu", "matrix_instr_nonkdim", "kpack")},
}
_DECLARED = re.compile(r"^    (\w+)(?: *: *tl\.constexpr|(?<=numel)) *= *([\w.'\"-]+)$", re.M)
_PARAMETER = re.compile(r"%([\w.$-]+): (?:!tt\.ptr<(\w+)|!tt\.tensordesc<(?:tensor<)?(\w+)|(\w+))([^%]*)")


class Config(NamedTuple):
    """What is known of a variant. Each value is one word."""

    chosen: dict[str, str]
    """Its constexprs and options. Each that differs among the variants is shown."""
    details: dict[str, str]
    """What its IR tells. Each is shown only where nothing before it tells the variants apart."""


def word(value: Any) -> str:
    """A constexpr may be a tuple, a type or a function. A function's text would have its address."""
    value = getattr(value, "value", value)
    if isinstance(value, tuple | list):
        return f"({','.join(map(word, value))})"
    return re.sub(r"\s+", "", str(getattr(value, "__name__", value)))


def declared_in(source: str) -> dict[str, str]:
    """Return the constants that a kernel's body sets. Inductor writes its templates' and sizes there."""
    return dict(_DECLARED.findall(source))


def _details(ttir: str) -> dict[str, str]:
    header = ttir.partition("tt.func public ")[2].partition("\n")[0]
    types, alignments = {}, {}
    for name, pointee, block, scalar, attributes in _PARAMETER.findall(header):
        types[name] = f"*{pointee}" if pointee else block or scalar
        alignments[f"{name}%16"] = "0" if "tt.divisibility" in attributes else "any"
    details = {}
    if dot := re.search(r"tt\.dot .*: tensor<(\d+)x(\d+)x\D\S* \* tensor<\d+x(\d+)x\D", ttir):
        details["tile"] = f"{dot[1]}x{dot[3]}x{dot[2]}"
    elif shapes := set(re.findall(r"tensor<(\d+(?:x\d+)*)x", ttir)):
        details["tile"] = max(
            shapes, key=lambda shape: (math.prod(map(int, shape.split("x"))), len(shape), shape)
        )
    return details | types | alignments


def of(constants: Mapping[str, Any], options: Mapping[str, Any], ttir: str) -> Config:
    """`constants` has the constexprs whose names are known, and `options` is as Triton takes them."""
    launch = {short: options[name] for name, short in _OPTIONS.items() if options.get(name) is not None}
    chosen, details = {name: word(value) for name, value in {**constants, **launch}.items()}, _details(ttir)
    # The tile then stands for the constexprs.
    if not constants and "tile" in details:
        chosen = {"tile": details.pop("tile")} | chosen
    return Config(chosen, details)


def _varying(entries: Sequence[Mapping[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for entry in entries for key in entry)
    return [key for key in keys if len({entry.get(key) for entry in entries}) > 1]


def what_differs(variants: Sequence[Config]) -> list[str]:
    """Return other words for each variant of one kernel, or none for a lone one. The last resort is `#2`."""
    keys = _varying([variant.chosen for variant in variants])
    words = [tuple(f"{key}={each.chosen[key]}" for key in keys if key in each.chosen) for each in variants]
    for key in _varying([variant.details for variant in variants]):
        longer = [
            (*known, f"{key}={each.details[key]}") if key in each.details else known
            for known, each in zip(words, variants, strict=True)
        ]
        if len(set(longer)) > len(set(words)):
            words = longer
    counts, seen, texts = Counter(words), Counter[tuple[str, ...]](), []
    for known in words:
        seen[known] += 1
        texts.append(" ".join([*known, *[f"#{seen[known]}"] * (counts[known] > 1)]))
    return texts


def tell_apart(kernels: Sequence[tuple[str, Config]]) -> list[str]:
    """Take names and configs, and return for each what differs among those of its name."""
    namesakes = defaultdict(list)
    for name, config in kernels:
        namesakes[name].append(config)
    words = {name: iter(what_differs(variants)) for name, variants in namesakes.items()}
    return [next(words[name]) for name, _ in kernels]
