"""Measure this GPU's rates and latencies, and write a file that the cost model takes for it."""

import argparse
import json

from tqdm import tqdm

from ..core import files
from . import program, reports, trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    trial.add_output(parser, "triton-ext-gpu.json", "for TRITON_EXT_GPU")
    program.add_gpu_arguments(parser, is_virtual=False)
    parser.set_defaults(max_mib=None)


def run(arguments: argparse.Namespace) -> int:
    output = trial.output(arguments.output)
    trial.start_gpu(arguments)
    from .. import host
    from ..core import gpu_files
    from ..trials import clock
    from ..trials.calibration import Calibration

    gpu = clock.find_gpu()
    calibration = Calibration(gpu)
    usual = calibration.built_in["speeds"]
    rows = [["figure", calibration.built_in["name"], gpu.name, ""]]
    for name in tqdm(calibration.measure(), "measuring", len(usual), leave=False, disable=None):
        figure = calibration.figures[name]
        remark = f"stays the built-in one: {figure['note']}" if "note" in figure else ""
        rows.append([name, f"{usual[name]:g}", f"{figure['value']:g}", remark])
    reports.show(rows, numeric=(1, 2))
    timed = (
        "counts of instructions, and no timings" if gpu.is_virtual else f"timed with Triton {host.VERSION}"
    )
    document = {
        "format_version": gpu_files.FORMAT_VERSION,
        "name": gpu.name,
        "target": gpu.target,
        "figures": calibration.figures,
        "sources": {
            "driver": "the properties that the GPU's driver gives",
            "measured": f"triton-ext calibrate: {timed}",
            "built-in": f"the plugin's own file for the {calibration.built_in['name']}",
        },
    }
    files.write(output, json.dumps(document, indent=1))
    if gpu.is_virtual:
        reports.say("These are no timings: a virtual GPU counts instructions, and each stands for a cycle.")
    reports.say(*trial.how_to_apply("TRITON_EXT_GPU", output, arguments.target))
    return 0
