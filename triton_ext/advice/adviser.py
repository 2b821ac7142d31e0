"""Gathers the advice on one kernel."""

from ..core.library import Report
from . import combiners, resources
from .accesses import AccessAdviser
from .builds import Subject


def advise(subject: Subject, report: Report) -> Report:
    """Return the entries that the kernel's report gains. Findings come dearest first."""
    build, residency = subject.build(), None
    if excess := build.excess:
        # It has no time that other changes could shorten.
        found = [resources.cannot_launch(subject, build, excess, report)]
    else:
        accesses, residency = AccessAdviser(subject, build), resources.residency(build)
        found = list(accesses.findings())
        if not accesses.ends_spills and (spills := resources.spills(subject, build)):
            found.append(spills)
        # Narrow accesses and spills cause waits that more warps would only hide.
        if not found and (occupancy := resources.occupancy(subject, build, report)):
            found.append(occupancy)
    found = sorted(found + combiners.findings(report), key=lambda finding: -finding.rank)
    return {"advice": [finding.to_json() for finding in found], "occupancy": residency}
