"""Pairs the converts of the finished kernel with the solver's decisions."""

from typing import Any

_Entry = dict[str, Any]
_NO_DECISION = {"cost": None, "producer": None, "consumer": None, "alternative": None, "exact": None}
_BUFFER = {"spelling": "a buffer in shared memory", "bases": None}


def _same(first: _Entry, second: _Entry) -> bool:
    """Triton may since have given the same linear layout another encoding."""
    key = "bases" if first["bases"] else "spelling"
    return bool(first[key] == second[key])


def _loads_an_operand(move: _Entry) -> bool:
    """Only converts to a dot operand become buffers."""
    return not move["from"] and "dot_op" in move["to"]["spelling"]


def _explains(decision: _Entry, move: _Entry) -> bool:
    if move["from"]:
        return decision["shape"] == move["shape"] and all(
            _same(decision[end], move[end]) for end in ("from", "to")
        )
    # Prefetching loads from a buffer in slices.
    return (
        _loads_an_operand(move)
        and (decision["element"], decision["to"]["spelling"]) == (move["element"], move["to"]["spelling"])
        and all(map(int.__ge__, decision["shape"], move["shape"]))
    )


def _closeness(decision: _Entry, move: _Entry) -> tuple[bool, ...]:
    """A convert has the position of its first user, or of the convert that it replaced."""
    producer, consumer = decision["producer"], decision["consumer"]
    return (
        decision["element"] == move["element"],
        (producer["op"], producer["source"]) == (move["input"]["op"], move["input"]["source"]),
        move["source"] in (consumer["source"], producer["source"]),
        move["source"].rpartition(":")[0] == consumer["source"].rpartition(":")[0],
        decision["shape"] == move["shape"],
    )


def _as_convert(move: _Entry) -> _Entry:
    fields = {name: move[name] for name in ("source", "shape", "element", "lowering", "to")}
    return fields | {"from": move["from"] or _BUFFER}


def tally(moves: list[_Entry]) -> list[_Entry]:
    """Return the converts of code that the solver had no part in, with the pipeliner's copies as one."""
    listed: dict[str, _Entry] = {}
    for convert in (_as_convert(move) for move in moves if move["from"] or _loads_an_operand(move)):
        listed.setdefault(repr(convert), convert | {"copies": 0})["copies"] += 1
    return list(listed.values())


def with_reasons(stocks: list[_Entry], solved: list[_Entry]) -> list[_Entry]:
    """Give each of stock's converts the solver's reasons for one of that tensor at the same op, if any."""

    def places(decision: _Entry) -> set[tuple[Any, ...]]:
        tensor = decision["element"], *sorted(decision["shape"])
        return {(decision[end]["op"], decision[end]["source"], tensor) for end in ("producer", "consumer")}

    def explained(convert: _Entry) -> _Entry:
        shared = ((len(places(convert) & places(other)), other) for other in solved)
        count, other = max(shared, key=lambda pair: pair[0], default=(0, convert))
        return other | {key: convert[key] for key in ("from", "to", "shape")} if count else convert

    return list(map(explained, stocks))


def account(moves: list[_Entry], calls: list[_Entry]) -> _Entry:
    """Take what `list-converts` found, and what each call of `assign-layouts{explain}` reported.

    The last call decided on every convert that it left. One that Triton has since turned into a buffer shows
    as a load from that buffer, and may go back to an earlier call, or to stock's pass.
    """
    listed: dict[object, _Entry] = {}
    taken: set[int] = set()

    def identify(move: _Entry) -> tuple[object, _Entry]:
        """Return a key that the pipeliner's copies of one convert share, and its entry."""
        for call in reversed(calls[-1:] if move["from"] else calls):
            if fitting := [decision for decision in call["explain"] if _explains(decision, move)]:
                best = max(fitting, key=lambda entry: (_closeness(entry, move), id(entry) not in taken))
                taken.add(id(best))
                found = {name: move[name] for name in ("source", "lowering")}
                return (id(best), move["lowering"]), best | found | {"exact": call["assign-layouts"]["exact"]}
        key = id(move) if move["from"] else (move["source"], move["element"], move["to"]["spelling"])
        return key, _NO_DECISION | _as_convert(move)

    for move in moves:
        if move["from"] or (calls and _loads_an_operand(move)):
            key, convert = identify(move)
            listed.setdefault(key, convert | {"copies": 0})["copies"] += 1
    solutions = [{"keeps_stock": None} | call["assign-layouts"] for call in calls]
    return {
        "exact": all(solution["exact"] for solution in solutions) if calls else None,
        "solutions": solutions,
        "converts": list(listed.values()),
    }
