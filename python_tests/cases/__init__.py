"""Small kernels in the shapes of faults that Triton's users reported, compiled without a GPU."""

import importlib
import pkgutil

import triton
from triton.compiler import ASTSource

from triton_ext import host

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


def compile_kernel(fn, signature, constexprs, aligned=(), target="cuda:90", **options):
    attributes = {(fn.arg_names.index(name),): [["tt.divisibility", 16]] for name in aligned}
    source = ASTSource(fn, signature, constexprs, attributes)
    return triton.compile(source, target=host.gpu_target(target), options=options)


def compile_case(name, target="cuda:90", **constexprs):
    """Compile a case, with or without the plugin as it is switched now."""
    case = importlib.import_module(f"{__name__}.{name}").CASE
    return compile_kernel(**case | {"constexprs": case["constexprs"] | constexprs}, target=target)
