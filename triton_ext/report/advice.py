"""A report's advice in words, the same for the terminal and for the page."""

from . import Report, limits, wording

_GRIDS = {"grid": "on this launch's grid", "full_gpu": "on a full GPU", "one_wave": "in one wave"}
_CLEAR_LOSS = 0.96


def headline(finding: Report) -> str:
    place = "" if finding["source"] == "?" else f"{finding['source']}: "
    return f"{place}{finding['problem']}."


def details(finding: Report) -> list[str]:
    if not finding["gain"]:
        return list(finding["details"])
    gains = ", ".join(f"{ratio:.2f}x {_GRIDS[grid]}" for grid, ratio in finding["gain"].items())
    caveat = " So it depends on the grid." * (min(finding["gain"].values()) < _CLEAR_LOSS)
    return [*finding["details"], f"Predicted speed-up when compiled that way: {gains}.{caveat}"]


def notes(kernel: Report) -> list[str]:
    """Say why there is no advice, if there is none, and what the report alone shows."""
    if "advice" in kernel:
        return [] if kernel["advice"] else ["no advice: nothing was found that is worth changing"]
    reason = kernel.get("advice_error") or (
        "to try changes to accesses, spills, occupancy and num_stages, `explain` takes the .ttir file"
    )
    excess = limits.excess_of(kernel)
    certain = [f"the kernel cannot launch: {excess}"] * bool(excess) + wording.kept_trees(kernel["layouts"])
    return [*certain, f"not advised: {reason}"]


def occupancy(kernel: Report) -> list[str]:
    """Say what limits the resident warps, if the time goes to waits that more of them would hide."""
    held = kernel.get("occupancy")
    if not held or held["bound"] != "latency" or held["limit"] == "warps":
        return []
    return [
        f"occupancy is {held['warps']} warps, limited by {held['limit']}: a thread has {held['registers']} "
        f"registers, and a block {held['shared_bytes']:,} bytes"
    ]
