"""Orders a function's blocks so that threads which part ways meet again as early as they can.

Running the waiting edge of lowest rank first does that: a block ranks after all its forward predecessors,
a loop's back edges after its body, and its exits after those.
"""

import sys

Rank = tuple[int, ...]
BACK_EDGE = sys.maxsize
"""Ends the rank of an edge that goes round a loop."""
_Successors = dict[str, list[str]]


def _reverse_postorder(entry: str, successors: _Successors) -> list[str]:
    order, seen, stack = [], {entry}, [(entry, iter(successors[entry]))]
    while stack:
        _, remaining = stack[-1]
        following = next((label for label in remaining if label not in seen), None)
        if following is None:
            order.append(stack.pop()[0])
        else:
            seen.add(following)
            stack.append((following, iter(successors[following])))
    return order[::-1]


def _loop_bodies(order: list[str], successors: _Successors) -> tuple[dict[str, int], dict[str, set[str]]]:
    position = {block: index for index, block in enumerate(order)}
    predecessors: dict[str, list[str]] = {block: [] for block in order}
    for block in order:
        for following in successors[block]:
            predecessors[following].append(block)
    bodies: dict[str, set[str]] = {}
    for header in order:
        pending = [block for block in predecessors[header] if position[block] >= position[header]]
        while pending:
            body, block = bodies.setdefault(header, {header}), pending.pop()
            if block not in body and position[block] > position[header]:
                body.add(block)
                pending += predecessors[block]
    return position, bodies


def rank_edges(entry: str, successors: _Successors) -> dict[tuple[str, str], Rank]:
    """Return a sortable rank for each edge (source, target); edges of one rank have one target."""
    order = _reverse_postorder(entry, successors)
    position, bodies = _loop_bodies(order, successors)

    def rank(source: str, target: str) -> Rank:
        nesting = (position[header] for header, body in bodies.items() if target in body)
        return *nesting, BACK_EDGE if source in bodies.get(target, ()) else position[target]

    return {(source, target): rank(source, target) for source in order for target in successors[source]}
