"""Finds the accesses that are narrow or uncoalesced, and tries each with the facts that it lacks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .. import host
from ..compiler.guard import FEW_SPILLS, MARGIN
from ..core.library import Context, Module, Report
from . import causes
from .builds import Build, Subject
from .finding import Finding, Gain, throughput

_SECTOR = 32
"""The fewest bytes that memory delivers."""
_WORD = 4
"""A thread that moves more has a vector, and its number of warps is then a matter for an autotuner."""
_SLIGHT_SHARE = 0.05
"""An access with less of the kernel's memory instructions and of its sectors is not worth a compile."""
_LARGE_SHARE = 0.25
_WORTH_A_HINT, _WORTH_A_REWRITE = 1.03, 1.1
"""The least gains. Other data or other warps take more work than a hint, and may cost time elsewhere."""
_MOST_TRIALS = 6
"""Each is a whole compile."""
_TESTED_MULTIPLE = 4
"""What the plugin's fast versions ask of sizes."""


class _Access(NamedTuple):
    """All that finished code makes of one access in the source. Counts are for a block."""

    source: str
    reads: bool
    vector_bytes: int
    element_bytes: int
    elements: int
    instructions: float
    sectors: float
    dense_sectors: float

    @property
    def is_uncoalesced(self) -> bool:
        return self.sectors >= 2 * self.dense_sectors

    def improves_on(self, old: "_Access") -> bool:
        return self.vector_bytes > old.vector_bytes or (old.is_uncoalesced and not self.is_uncoalesced)


_Place = tuple[str, bool]
"""An access's source position, and whether it only reads."""


def _accesses(build: Build) -> dict[_Place, _Access]:
    """A peeled or pipelined loop has copies of an access. The busiest one stands for them all."""
    copies = defaultdict(list)
    for entry in build.accesses:
        copies[entry["source"], entry["reads"]].append(_Access(**entry))
    return {
        place: max(group, key=lambda copy: copy.instructions)._replace(
            instructions=sum(copy.instructions for copy in group),
            sectors=sum(copy.sectors for copy in group),
            dense_sectors=sum(copy.dense_sectors for copy in group),
        )
        for place, group in copies.items()
    }


def _place(written: Report) -> _Place:
    return written["source"], written["op"] == "tt.load"


def _facts(group: Sequence[Report]) -> dict[int, Report]:
    """Return what these accesses lack, by id, each with its uses in all of them."""
    facts: dict[int, Report] = {}
    by_multiple = sorted(group, key=lambda written: written["multiple"])
    for fact in (fact for written in by_multiple for fact in written["facts"]):
        uses = facts.get(fact["id"], {}).get("uses", [])
        facts[fact["id"]] = fact | {"uses": uses + fact["uses"]}
    return dict(sorted(facts.items()))


def _rearrangements(group: Sequence[Report]) -> set[int]:
    return {number for number, fact in _facts(group).items() if fact["kind"] in causes.REARRANGEMENTS}


def _offsets(written: Report) -> set[int]:
    return {fact["number"] for fact in written["facts"] if fact["kind"] == "offset"}


def _is_inherent(written: Report, every: Sequence[Report]) -> bool:
    """No padding aligns all of a stencil's offsets, and an atomic's indices are meant to be scattered."""
    if written["op"] not in ("tt.load", "tt.store"):
        return any(fact["kind"] == "loaded-runs" for fact in written["facts"])
    siblings = (other for other in every if all(other[key] == written[key] for key in ("op", "arrays")))
    return bool(_offsets(written)) and any(_offsets(other) != _offsets(written) for other in siblings)


def _grouped(accesses: Sequence[Report]) -> list[list[Report]]:
    """Join the accesses that one change would help. Those that need other data stay apart from the rest."""
    groups: list[list[Report]] = []
    for written in accesses:
        joined = [written]
        for group in list(groups):
            if _facts(group).keys() & _facts([written]) and _rearrangements(group) == _rearrangements(joined):
                groups.remove(group)
                joined = group + joined
        groups.append(joined)
    return groups


def _pays(gain: Gain, least: float) -> bool:
    return max(gain.values()) >= least and min(gain.values()) > 1 - MARGIN


class AccessAdviser:
    def __init__(self, subject: Subject, build: Build) -> None:
        self._subject, self._build = subject, build
        self.ends_spills = False
        """Whether one of the findings so far does."""
        self._module = Module(Context(host.RELEASE), subject.ttir, is_ttir=True)
        self._slowest = _accesses(build.for_any_sizes)
        found = self._module.run("find-missing-facts")[1]["find-missing-facts"]
        self._written = [
            written
            for written in found
            if _place(written) in self._slowest
            and self._share([written]) >= _SLIGHT_SHARE
            and not _is_inherent(written, found)
        ]

    def _share(self, group: Sequence[Report]) -> float:
        own = [self._slowest[place] for place in set(map(_place, group))]
        every = self._slowest.values()
        return max(
            sum(each.instructions for each in own) / sum(each.instructions for each in every),
            sum(each.sectors for each in own) / sum(each.sectors for each in every),
        )

    def findings(self) -> Iterator[Finding]:
        lacking, complete = [], []
        for written in self._written:
            access = self._slowest[_place(written)]
            if written["facts"] and (
                access.vector_bytes < written["possible_bytes"] or access.is_uncoalesced
            ):
                lacking.append(written)
            elif not written["facts"]:
                complete.append(written)
        failed = []
        for group in sorted(_grouped(lacking), key=self._share, reverse=True)[:_MOST_TRIALS]:
            if finding := self._with_facts(group):
                yield finding
            else:
                failed.append(group)
        # An access may stay narrow for as long as those that share its layout do.
        if len(failed) > 1 and (finding := self._with_facts([each for group in failed for each in group])):
            yield finding
        yield from self._with_fewer_warps(complete)
        yield from self._short_rows(complete)

    def _passes_test(self, facts: Sequence[Report]) -> bool:
        """Whether a saved launch shows that it runs the plugin's fast version."""
        values = [self._subject.value_of(fact["argument"]) for fact in facts if fact["kind"] == "argument"]
        return bool(values) and all(value is not None and value % _TESTED_MULTIPLE == 0 for value in values)

    def _with_facts(self, group: Sequence[Report]) -> Finding | None:
        facts, multiple = _facts(group), max(written["multiple"] for written in group)
        options = f"{{facts={','.join(map(str, facts))} multiple={multiple}}}"
        trial = self._subject.variant(self._module.run("assume-facts" + options)[1]["assume-facts"])
        if not trial:
            return None
        lacked = list(facts.values())
        # Sizes that the facts leave open may fail the test on both sides.
        is_fast = self._passes_test(lacked)
        old, new = (each if is_fast else each.for_any_sizes for each in (self._build, trial))
        gain, helped = self._subject.gain(old.estimate, new.estimate), self._helped(group, old, new)
        if not (helped and _pays(gain, _WORTH_A_REWRITE if _rearrangements(group) else _WORTH_A_HINT)):
            return None
        source = helped[0]["source"]
        details = causes.explain(self._subject, lacked, multiple, source)
        if tested := self._helped(helped, old, self._build):
            width = _accesses(self._build)[_place(tested[0])].vector_bytes
            details.append(
                f"Where the sizes are multiples of {_TESTED_MULTIPLE}, the plugin's run-time test already "
                f"picks a version that moves {width} bytes. The gain is for other sizes."
            )
        if old.registers.spills > FEW_SPILLS >= new.registers.spills:
            details.append(
                f"That also ends the spills, of {4 * old.registers.spills:,} bytes for each thread."
            )
            self.ends_spills = True
        kind, problem = self._problem(helped, old, new)
        return Finding(
            kind,
            source,
            problem,
            details,
            gain,
            facts=[causes.summary(self._subject, fact, multiple) for fact in lacked],
        )

    def _helped(self, group: Sequence[Report], old: Build, new: Build) -> list[Report]:
        """Return the accesses that are better in `new`, the dearest first."""
        before, after = _accesses(old), _accesses(new)
        places = {_place(written): written for written in group}
        helped = [at for at in places if at in before and at in after and after[at].improves_on(before[at])]
        helped.sort(key=lambda at: (before[at].sectors, before[at].instructions), reverse=True)
        return [places[at] for at in helped]

    def _name(self, written: Report) -> str:
        verb = {"tt.load": "load", "tt.store": "store"}.get(written["op"], "atomic")
        if len(written["arrays"]) != 1:
            return f"the {verb}"
        return f"the {verb} {'of' if verb == 'load' else 'to'} {self._subject.name_of(written['arrays'][0])}"

    def _problem(self, helped: Sequence[Report], old: Build, new: Build) -> tuple[str, str]:
        """Return its kind, and a sentence."""
        first = helped[0]
        before, after = (_accesses(build)[_place(first)] for build in (old, new))
        width = causes.several(before.vector_bytes, "byte")
        kind, fault = "narrow", f"a thread moves {width} at a time, and could move {after.vector_bytes}"
        # Threads that take adjacent elements one by one skip sectors too, but only for lack of a vector.
        if before.is_uncoalesced and (_rearrangements([first]) or after.vector_bytes <= before.vector_bytes):
            kind, fault = "uncoalesced", "neighbouring elements are far apart in memory"
        _, *places = dict.fromkeys(
            f"{self._name(each)} at {causes.line(each['source'], first['source'])}" for each in helped
        )
        likewise = f". The same goes for {causes.listed(places)}" if places else ""
        return kind, f"{self._name(first)} is {kind}: {fault}{likewise}"

    def _with_fewer_warps(self, complete: Sequence[Report]) -> Iterator[Finding]:
        """Nothing is missing from these accesses but elements for each thread."""
        subject, build, accesses = self._subject, self._build, _accesses(self._build)

        def shortfall(written: Report) -> int:
            access = accesses.get(_place(written))
            if not access or access.vector_bytes > _WORD:
                return 1
            return int(written["possible_bytes"] * build.threads // (access.elements * access.element_bytes))

        starved = [written for written in complete if shortfall(written) > 1]
        if subject.warps == 1 or not starved or self._share(starved) < 2 * _LARGE_SHARE:
            return
        warps = max(subject.warps // max(map(shortfall, starved)), 1)
        trials = [subject.variant(num_warps=count) for count in {warps, min(2 * warps, subject.warps // 2)}]
        gains = [(subject.gain(build.estimate, trial.estimate), trial) for trial in trials if trial]
        for gain, trial in sorted(gains, key=lambda pair: -throughput(pair[0])):
            if (helped := self._helped(starved, build, trial)) and throughput(gain) >= _WORTH_A_REWRITE:
                access, warps = accesses[_place(helped[0])], trial.metadata.num_warps
                details = [
                    f"Its tile has too few elements, {access.elements} for {build.threads} threads. Launch "
                    f"with num_warps={warps}, or make the tile {shortfall(helped[0])} times as large."
                ]
                kind, problem = self._problem(helped, build, trial)
                yield Finding(kind, access.source, problem, details, gain, {"num_warps": warps})
                return

    def _short_rows(self, complete: Sequence[Report]) -> Iterator[Finding]:
        """Another tile is another kernel, so this cannot be tried. But the waste is certain."""
        for written in {_place(each): each for each in complete}.values():
            access, row = self._slowest[_place(written)], written["row_bytes"]
            is_short = access.element_bytes < row < min(_SECTOR, access.elements * access.element_bytes)
            if is_short and access.is_uncoalesced and self._share([written]) >= _LARGE_SHARE:
                yield Finding(
                    "uncoalesced",
                    access.source,
                    f"{self._name(written)} is uncoalesced: it uses {row} bytes of a {_SECTOR}-byte sector",
                    [
                        f"The tile has only {row // access.element_bytes} adjacent elements in each row. If "
                        f"the array's rows are longer, take {_SECTOR // access.element_bytes} or more."
                    ],
                )
