"""The ttgir stage, which takes one kernel from TTIR to TTGIR.

    stage       what Triton calls, with the fallback to stock
    driver      runs the others in the place of Triton's pass manager
    baseline    stock's code for the kernel and what it tells, frozen
    strategies  the ways in which the kernel may be compiled
    policy      select(baseline, attempt): which one ships. `versions` and `fetching` decide on fast versions
    guard       whether one estimate beats another, which those three and `triton-ext compare` ask
    attempt     attempt(baseline, strategy) -> Candidate | Unpromising | Rejected, which changes nothing
    outcomes    the values that they exchange, with `selection`

`passes` has the options and reports of the library's passes as types, and `runner` runs Triton's.
"""
