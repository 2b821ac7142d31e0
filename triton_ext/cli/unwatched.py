"""The process in which `reruns` runs a program once more. It takes one argument, in JSON."""

import argparse
import atexit
import json
import sys
from pathlib import Path

from ..trials.steps import Recorder
from . import program


def main(arguments: argparse.Namespace) -> int:
    found = program.find(arguments)
    if arguments.target:
        program.start_virtual_gpu(arguments)
    recorder = Recorder(is_virtual=bool(arguments.target))
    # The program's threads outlast its script.
    atexit.register(lambda: Path(arguments.result).write_text(json.dumps(recorder.run()), encoding="utf-8"))
    return found.run()


if __name__ == "__main__":
    sys.exit(main(argparse.Namespace(**json.loads(sys.argv[1]))))
