"""The ttgir stage, which takes one kernel from TTIR to TTGIR.

    stage      what Triton calls, with the fallback to stock
    driver     runs the next four in the place of Triton's pass manager
    baseline   stock's code for the kernel and what it tells, frozen
    policy     strategies(baseline), and select(baseline, attempt): every decision
    guard      whether one estimate beats another, which `policy` and `triton-ext compare` ask
    attempt    attempt(baseline, strategy) -> Candidate | Unpromising | Rejected, which changes nothing
    outcomes   the values that those four exchange

`passes` has the options and reports of the library's passes as types, and `runner` runs Triton's.
"""
