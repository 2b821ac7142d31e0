"""The solver against brute force. It needs no MLIR, so the test builds it alone, with sanitizers."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_solver_finds_the_optimum_and_claims_it_only_then(tmp_path):
    sources = [ROOT / "test/Solver/SolverTest.cpp", ROOT / "lib/Solver/Solver.cpp"]
    flags = ["-std=c++20", "-O1", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]
    subprocess.run(["c++", *flags, "-I", ROOT / "lib", *sources, "-o", tmp_path / "test"], check=True)
    done = subprocess.run([tmp_path / "test"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert int(done.stdout) > 50, "too few problems reach the branching"
