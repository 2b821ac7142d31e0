"""Runs the driver's passes on text, and watches the driver run them."""

from triton_ext import host
from triton_ext.compiler.passes import Finalize, MarkOps
from triton_ext.core import library


def parsed(text):
    return library.Module(library.Context(host.RELEASE), text)


def mark(text, threads=128):
    return parsed(text).run(str(MarkOps(threads)))[0].text


def finalize(ours, stocks, disjoint=False):
    """Return the text and the report. `stocks` may be empty."""
    module = parsed(ours)
    reference = library.Module(module.context, stocks) if stocks else None
    finished, report = module.run(str(Finalize(disjoint)), reference)
    return finished.text, report


def watch(monkeypatch, change=lambda passes: passes):
    """Return a list that gains each pipeline that is run, with its report. `change` may edit a pipeline."""
    calls, run = [], library.Module.run

    def watched(module, passes, reference=None):
        result, report = run(module, change(passes), reference)
        calls.append((passes, report))
        return result, report

    monkeypatch.setattr(library.Module, "run", watched)
    return calls
