"""Describes what programs can rely on, in whichever release of the package is imported."""

import contextlib
import inspect
import io
import re

import triton_ext
from triton_ext import cli


def _help(*command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        cli.main([*command, "--help"])
    return text.getvalue()


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [str(parameter.replace(annotation=parameter.empty)) for parameter in parameters]


def describe():
    public = {name: getattr(triton_ext, name) for name in triton_ext.__all__}
    classes = {name: value for name, value in public.items() if isinstance(value, type)}
    commands = re.search(r"\{(.*?)\}", _help())[1].split(",")
    return {
        "classes": {name: [base.__name__ for base in value.__mro__[1:]] for name, value in classes.items()},
        "functions": {name: _parameters(value) for name, value in public.items() if name not in classes},
        "flags": {name: re.findall(r"^  (?:-\w, )?(--[\w-]+)", _help(name), re.M) for name in commands},
    }
