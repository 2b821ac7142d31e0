"""Says which facts an access lacks, what to write to supply each, and when that is true."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from ..core.library import Report
from .builds import Subject

REARRANGEMENTS = ("unit-stride", "loaded-runs")
"""The facts that may take other data to supply."""
_LAUNCHERS_MULTIPLE = 16
_MOST_FIELDS = 8
"""A larger constant stride is taken to be the length of a row."""
_SPELLINGS = {
    **{"rem": "`%`", "div": "`//`", "and": "`&`", "or": "`|`", "xor": "`^`", "shl": "`<<`", "shr": "`>>`"},
    **{"min": "`tl.minimum`", "max": "`tl.maximum`", "select": "`tl.where`", "cmp": "comparison"},
}
_ROLES = {"rem": "the divisor of `%`", "div": "part of a `//`", "cmp": "a mask's bound", "mul": "a stride"}
"""By how an op's name starts."""


def several(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def listed(words: Iterable[str]) -> str:
    *others, last = list(dict.fromkeys(words)) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def line(source: str, beside: str) -> str:
    """Name the file only if it is not that of the position `beside`."""
    if not source:
        return "an unknown line"
    path, number, _ = source.rsplit(":", 2)
    return f"line {number}" if path == beside.rsplit(":", 2)[0] else f"{PurePosixPath(path).name}:{number}"


def _is(op: Report, *starts: str) -> bool:
    return bool(op["op"].partition(".")[2].startswith(starts))


def _spelling(op: Report) -> str:
    return next((word for start, word in _SPELLINGS.items() if _is(op, start)), "value")


def summary(subject: Subject, fact: Report, multiple: int) -> Report:
    """Return a fact as the JSON has it."""
    about = fact.get("stride", fact)
    found = {"kind": fact["kind"], "multiple": multiple}
    if "argument" in about:
        found["argument"] = subject.name_of(about["argument"]).strip("`")
    if "number" in about:
        found["number"] = about["number"]
    place = fact["uses"][0] if fact["uses"] and ("number" in fact or "argument" in fact) else fact
    return found | {"source": place.get("source", "")}


class _Writer:
    def __init__(self, subject: Subject, multiple: int, source: str) -> None:
        self._subject, self._multiple, self._source = subject, multiple, source

    def _at(self, op: Report) -> str:
        return f"at {line(op['source'], self._source)}"

    def _role(self, fact: Report) -> str:
        by_line: dict[str, list[str]] = {}
        for start, role in _ROLES.items():
            if use := next((use for use in fact["uses"] if _is(use, start)), None):
                by_line.setdefault(self._at(use), []).append(role)
        if fact["uses"] and not by_line:
            by_line[self._at(fact["uses"][0])] = ["an offset"]
        return f" ({', '.join(f'{listed(roles)} {at}' for at, roles in by_line.items())})" if by_line else ""

    def _per_axis(self, fact: Report, number: int) -> str:
        numbers = [number if axis == fact["axis"] else 1 for axis in range(fact["rank"])]
        return str(numbers if len(numbers) > 1 else number)

    def _hint_of_runs(self, fact: Report) -> str:
        run = min(self._multiple, fact["longest_run"])
        each = self._per_axis(fact, run)
        return (
            f"If each group of {run} starts at a multiple of {run} and counts up by one, wrap it in "
            f"`tl.max_contiguous(tl.multiple_of(..., {each}), {each})`."
        )

    def pointers(self, facts: Sequence[Report]) -> str:
        names = listed(self._subject.name_of(fact["argument"]) for fact in facts)
        return (
            f"{names} {'are' if len(facts) > 1 else 'is'} not known to be aligned to 16 bytes. Pass a tensor "
            "that starts at such an address, which a view like `x[1:]` does not, and take it out of "
            "`do_not_specialize` and `do_not_specialize_on_alignment`."
        )

    def arguments(self, facts: Sequence[Report]) -> Iterable[str]:
        """One sentence serves all those for which a saved launch shows the same remedy."""
        subject, multiple = self._subject, self._multiple
        alike = defaultdict(list)
        for fact in facts:
            value = subject.value_of(fact["argument"])
            case = None if value is None else (value % _LAUNCHERS_MULTIPLE == 0, value % multiple == 0)
            alike[case].append(fact)
        for case, group in alike.items():
            names = listed(subject.name_of(fact["argument"]) + self._role(fact) for fact in group)
            verb, it = ("are", "each") if len(group) > 1 else ("is", "it")
            name = subject.name_of(group[0]["argument"]).strip("`")
            values = listed(str(subject.value_of(fact["argument"])) for fact in group)
            rounding = f"`{name} = {name} // {multiple} * {multiple}`" + " and so on" * (len(group) > 1)
            hint = f"make {it} a `tl.constexpr`, or start the kernel with {rounding}"
            unhide = f"take {it} out of `do_not_specialize`"
            pad = f"pad the data so that {it} is a multiple of {_LAUNCHERS_MULTIPLE}"
            remedy = {
                None: f"If {it} always is one, {hint}. Otherwise {pad}, which Triton notices unless "
                f"{it} is in `do_not_specialize`.",
                (True, True): f"This launch has {values}, so {unhide}.",
                (False, True): f"This launch has {values}. If {it} always is such a multiple, {hint}.",
                (False, False): f"This launch has {values}, so {pad}.",
            }[case]
            yield f"{names} {verb} not known to be a multiple of {multiple}. {remedy}"

    def _stride(self, fact: Report) -> str:
        stride = fact["stride"]
        across = (
            "the tile walks across rows. Give it an axis along which the array is contiguous, or transpose "
            "the array. The gain is for a stride of 1."
        )
        if "number" in stride:
            apart = 1 << stride["number"] if _is(fact, "shl") else stride["number"]
            if apart <= _MOST_FIELDS:
                return (
                    f"The tile takes one of every {apart} elements {self._at(fact)}. If those are the fields "
                    "of a record, keep each field in an array of its own. The gain is for a stride of 1."
                )
            return f"Neighbours are {apart} elements apart {self._at(fact)}, so {across}"
        if stride.get("op") == "tt.get_num_programs":
            return (
                f"Neighbours are `tl.num_programs` elements apart {self._at(fact)}. Give each program "
                "adjacent elements, as in `tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)`."
            )
        if "argument" not in stride:
            return f"Neighbours are a computed stride apart {self._at(fact)}. Unless that is 1, {across}"
        name, value = self._subject.name_of(stride["argument"]), self._subject.value_of(stride["argument"])
        if fact["is_hinted"] or value not in (None, 1):
            return f"Neighbours are {name} elements apart {self._at(fact)}, so {across}"
        return (
            f"The stride {name} {self._at(fact)} is not known to be 1. If it is 1, take it out of "
            "`do_not_specialize` or make it a `tl.constexpr`." + f" If not, {across}" * (value is None)
        )

    def other(self, fact: Report) -> str:
        multiple, what = self._multiple, f"The {_spelling(fact)} {self._at(fact)}"
        run = min(multiple, fact["longest_run"])
        match fact["kind"]:
            case "pointer":
                return (
                    f"The pointer that is made {self._at(fact)} is not known to be aligned. If it always "
                    "is a multiple of 16 bytes, wrap it in `tl.multiple_of(..., 16)`."
                )
            case "size":
                return (
                    f"The constant {fact['number']}{self._role(fact)} is no multiple of {multiple}. Pad the "
                    f"data to {fact['padded']}."
                )
            case "offset":
                return (
                    f"The offset {fact['number']} {self._at((fact['uses'] or [fact])[0])} breaks the "
                    f"alignment. Pad the data so that the offset is a multiple of {multiple}, or start the "
                    "tile at such a multiple and mask the elements ahead of the first."
                )
            case "loaded" | "computed":
                each = [multiple] * fact["rank"] if fact["rank"] > 1 else multiple
                return (
                    f"The value that is {fact['kind']} {self._at(fact)} is not known to be a multiple of "
                    f"{multiple}. If it always is one, wrap it in `tl.multiple_of(..., {each})`. Otherwise "
                    + ("pad the data" if fact["kind"] == "loaded" else "round it")
                    + " so that it is, and then do so."
                )
            case "contiguous" if _is(fact, "min", "max", "select"):
                return (
                    f"{what} hides that the index is contiguous. Leave the index as it is, and give the "
                    f"access a mask whose bound is a multiple of {run}."
                )
            case "contiguous":
                return f"{what} hides that the index is contiguous. {self._hint_of_runs(fact)}"
            case "constant":
                return (
                    f"{what} is not known to give the same for each aligned group of {run} neighbours. If it "
                    f"does, wrap it in `tl.max_constancy(..., {self._per_axis(fact, run)})`."
                ) + (
                    f" If not, mask a load only by `i < n` with `n` a multiple of {run}, and do the rest "
                    "with `tl.where`."
                ) * _is(fact, "cmp")
            case "loaded-runs":
                return (
                    f"The indices are loaded {self._at(fact)}, so nothing is known of their order. "
                    f"{self._hint_of_runs(fact)} Scattered indices have no such remedy."
                )
        return self._stride(fact)


def explain(subject: Subject, facts: Sequence[Report], multiple: int, source: str) -> list[str]:
    """Return the sentences for these facts, the gravest first. `source` is the access's position."""
    writer = _Writer(subject, multiple, source)
    pointers, arguments = (
        [fact for fact in facts if fact["kind"] == kind and "argument" in fact]
        for kind in ("pointer", "argument")
    )
    others = [writer.other(fact) for fact in reversed(facts) if "argument" not in fact]
    named = [*writer.arguments(arguments), *([writer.pointers(pointers)] if pointers else [])]
    return list(dict.fromkeys(others + named))
