"""Advice on what a block takes of a multiprocessor: too much to launch, spills, and few resident blocks."""

import bisect
import functools
import math
import re
from collections.abc import Iterator

from ..compiler.guard import FEW_SPILLS
from ..core.library import Report
from ..host.assembly import Registers
from ..report import limits
from .builds import Build, Subject
from .causes import several
from .finding import Finding, Gain, overall, throughput

_WORTH_NAMING = 1.03
"""Spills that cost less, and that nothing removes, are left out."""
_WORTH_RETUNING = 1.2
"""The model is rough about what resident blocks hide, so they must gain this much."""
_GRAVE_LIMIT = 1.5
"""A limit without a remedy is named if half the registers would gain this much."""
_REGISTER_STEP = 8
_FEWEST_REGISTERS = 0.6
"""An assembler that is held to less than this share of the registers that it wanted only spills."""
_SIMDS = 4
"""In one of AMD's compute units. `waves_per_eu` counts the warps of each."""
_USUAL_STAGES = {"cuda": 3, "hip": 2}
_LOOPS_STAGES = re.compile(r"(?<=tt\.num_stages = )\d+")
_Options = dict[str, int]


def _stages(subject: Subject, build: Build) -> int:
    """A loop's own `num_stages` overrides the launch's."""
    return max(map(int, _LOOPS_STAGES.findall(subject.ttir)), default=int(build.metadata.num_stages))


def _variant(subject: Subject, options: _Options) -> Build | None:
    most = options.get("num_stages", math.inf)
    return subject.variant(
        _LOOPS_STAGES.sub(lambda own: str(min(int(own[0]), most)), subject.ttir), **options
    )


def _setting(subject: Subject, options: _Options) -> str:
    ((name, value),) = options.items()
    if not value:
        return f"Launch without {name}"
    is_in_loop = name == "num_stages" and _LOOPS_STAGES.search(subject.ttir)
    return f"Write {name}={value} in `tl.range`" if is_in_loop else f"Launch with {name}={value}"


def _largest_buffer(report: Report, space: str) -> Report:
    buffers = [each for each in report["memory"]["functions"][0]["buffers"] if each["space"] == space]
    return max(buffers, key=lambda buffer: buffer["size"], default={"source": "", "size": 0})


def cannot_launch(subject: Subject, build: Build, excess: limits.Excess, report: Report) -> Finding:
    problem = f"the kernel cannot launch: {excess}"
    if excess.space == "threads":
        options = {"num_warps": subject.warps * excess.limit // excess.needed}
        is_shown = _variant(subject, options)
        remedy = f"{_setting(subject, options)}{'' if is_shown else ' at most, which is not yet enough'}."
        return Finding("cannot-launch", "", problem, [remedy], options=options if is_shown else {})

    @functools.cache
    def with_stages(count: int) -> Build | None:
        return _variant(subject, {"num_stages": count})

    buffer = _largest_buffer(report, excess.space)
    details = [f"Its largest buffer is for this line, and takes {buffer['size']:,} of those."]
    # More stages never take less memory.
    fewer = range(1, _stages(subject, build))
    most = bisect.bisect_left(fewer, True, key=lambda count: not with_stages(count))
    if most and (fitting := with_stages(most)):
        options = {"num_stages": most}
        needs = f"it then needs {fitting.metadata.shared:,} bytes of shared memory"
        details.append(f"{_setting(subject, options)}, the most that fits: {needs}.")
        return Finding("cannot-launch", buffer["source"], problem, details, options=options)
    details.append("No num_stages makes it fit, so use smaller tiles.")
    return Finding("cannot-launch", buffer["source"], problem, details)


def _with_more_warps(subject: Subject, build: Build, *factors: int) -> Iterator[_Options]:
    for factor in factors:
        if factor * build.threads <= limits.THREADS:
            yield {"num_warps": factor * subject.warps}


def _with_fewer_stages(subject: Subject, build: Build, share: float) -> Iterator[_Options]:
    """Yield about this share of them. The model sees no loss in that, so Triton's default is the fewest."""
    stages, fewest = _stages(subject, build), _USUAL_STAGES[build.metadata.target.backend]
    if stages > fewest:
        yield {"num_stages": max(min(int(share * stages), stages - 1), fewest)}


def _against_spills(subject: Subject, build: Build) -> Iterator[_Options]:
    yield from ({name: 0} for name in ("maxnreg", "waves_per_eu") if getattr(build.metadata, name, None))
    yield from _with_more_warps(subject, build, 2, 4, 8)
    # A large block leaves each thread fewer registers than the most that it can address.
    if build.threads > 256:
        yield {"num_warps": subject.warps // 2}
    yield from _with_fewer_stages(subject, build, 0.5)


def spills(subject: Subject, build: Build) -> Finding | None:
    used, spilled = build.registers
    if spilled <= FEW_SPILLS:
        return None
    problem = f"each thread spills {4 * spilled:,} bytes to memory, which its {used} registers cannot hold"
    source, details = "", []
    if tile := build.inspect("find-largest-tile"):
        shape, source = "x".join(map(str, tile["shape"])), tile["source"]
        details.append(
            f"This line has the largest tile: {shape} elements, {tile['registers']} registers a thread."
        )
    better: list[tuple[Gain, _Options, int]] = []
    for options in _against_spills(subject, build):
        if not (trial := _variant(subject, options)):
            continue
        gain, left = subject.gain(build.estimate, trial.estimate), trial.registers.spills
        if 2 * left <= spilled and overall(gain) >= _WORTH_NAMING:
            better.append((gain, options, left))
            if left <= FEW_SPILLS:
                break
    if better:
        gain, options, left = max(better, key=lambda each: (each[2] <= FEW_SPILLS, overall(each[0])))
        details.append(
            f"{_setting(subject, options)}: it then spills {f'{4 * left:,} bytes' if left else 'nothing'}."
        )
        return Finding("spills", source, problem, details, gain, options)
    cost = overall(subject.gain(build.estimate, build.estimate_with(Registers(used, 0))))
    details.append(
        f"The spills take {1 - 1 / cost:.0%} of the predicted time, and the other numbers of warps that were "
        "tried do not help. Use smaller tiles, or loop over parts of them."
    )
    return Finding("spills", source, problem, details, cost=cost) if cost >= _WORTH_NAMING else None


def _with_fewer_registers(subject: Subject, build: Build) -> Iterator[_Options]:
    """Yield the mildest limit that would pay, if the assembler met it without spills."""
    used = build.registers.used
    for limit in range((used - 1) // _REGISTER_STEP * _REGISTER_STEP, 0, -_REGISTER_STEP):
        if limit < _FEWEST_REGISTERS * used:
            return
        hoped = build.estimate_with(Registers(limit, 0))
        if throughput(subject.gain(build.estimate, hoped)) >= _WORTH_RETUNING:
            waves = math.ceil(hoped.full_gpu.blocks * build.metadata.num_warps / _SIMDS)
            yield {"maxnreg": limit} if hasattr(build.metadata, "maxnreg") else {"waves_per_eu": waves}
            yield from _with_more_warps(subject, build, 2)
            return


def residency(build: Build) -> Report:
    """Return how many blocks a multiprocessor holds, and what limits that."""
    estimate, used = build.estimate, build.registers.used
    prediction, blocks = estimate.prediction, int(estimate.full_gpu.blocks)
    limit = "registers" if used > prediction.registers_at_full_occupancy else "warps"
    return {
        "blocks": blocks,
        "warps": blocks * build.metadata.num_warps,
        "limit": "shared memory" if blocks < prediction.full_gpu[-1].blocks else limit,
        "registers": used,
        "shared_bytes": build.metadata.shared,
        "bound": estimate.full_gpu.bound,
    }


def occupancy(subject: Subject, build: Build, report: Report) -> Finding | None:
    estimate, held = build.estimate, residency(build)
    # With a unit that is busy for most of the time, more warps would only queue there.
    if held["bound"] != "latency" or 0 < subject.grid <= held["blocks"] * estimate.prediction.multiprocessors:
        return None
    source = (build.inspect("find-largest-tile") or {"source": ""})["source"]
    if held["limit"] == "shared memory":
        limit = f"shared memory, of which a block takes {held['shared_bytes']:,} bytes"
        source = _largest_buffer(report, "shared")["source"]
        room = estimate.with_blocks(held["blocks"] + 1).shared_limit / held["shared_bytes"]
        remedies = [*_with_fewer_stages(subject, build, room), *_with_more_warps(subject, build, 2)]
    elif held["limit"] == "registers":
        limit = f"registers, of which a thread takes {held['registers']}"
        remedies = list(_with_fewer_registers(subject, build))
    else:
        limit = f"the number of blocks, and each has only {several(build.metadata.num_warps, 'warp')}"
        remedies = list(_with_more_warps(subject, build, 2)) if build.metadata.num_warps <= 2 else []
    better = []
    for options in remedies:
        if (trial := _variant(subject, options)) and trial.registers.spills <= build.registers.spills:
            gain, warps = subject.gain(estimate, trial.estimate), residency(trial)["warps"]
            if warps > held["warps"] and throughput(gain) >= _WORTH_RETUNING:
                better.append((gain, options, warps))
    problem = f"a multiprocessor holds only {several(held['warps'], 'warp')}, too few to hide their waits"
    if better:
        gain, options, warps = max(better, key=lambda each: throughput(each[0]))
        remedy = f"The limit is {limit}. {_setting(subject, options)}: it then holds {warps}."
        return Finding("occupancy", source, problem, [remedy], gain, options)
    # A matmul takes many registers and few warps by design.
    if held["limit"] != "registers" or estimate.prediction.usage["products"]:
        return None
    cost = throughput(subject.gain(estimate, build.estimate_with(Registers(held["registers"] // 2, 0))))
    remedy = f"The limit is {limit}. No option that was tried helps, so keep fewer or smaller tiles live."
    return Finding("occupancy", source, problem, [remedy], cost=cost) if cost >= _GRAVE_LIMIT else None
