"""Every internal of Triton and torch that the plugin patches: one section for each moment, and why.

A patch stays once it is installed, and changes nothing while the plugin is off. Later sections import their
wrappers, so a program loads only those that it needs. The virtual GPU's stand-ins are in `simt.driver`.
"""

# `threading.RLock` is this lock too, and that module would add a millisecond to Python's start.
import _thread
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from ..core import patching
from ..core.patching import Patches, Wrapper
from . import precompile

_JIT = "triton.runtime.jit:JITFunction"
_KNOBS = "triton.knobs:runtime_knobs"
_AUTOTUNER = "triton.runtime.autotuner:Autotuner"
_HEURISTICS = "torch._inductor.runtime.triton_heuristics"
_PACKAGE = "torch._dynamo.package"
_TRACER = "torch._higher_order_ops.triton_kernel_wrap"
_lock, _patcher = _thread.RLock(), patching.Patcher()


def _in_each_backend(method: str, wrapper: Wrapper) -> Patches:
    backends = getattr(sys.modules.get("triton.backends"), "backends", {})
    classes = [backends[name].compiler for name in ("nvidia", "amd") if name in backends]
    return {f"{each.__module__}:{each.__name__}.{method}": wrapper for each in classes}


def triton_at_import(attach: Callable[[], None]) -> Patches:
    """When the package is imported, because the plugin may first be turned on in the middle of a compile."""
    from . import keys, option

    return {
        # Record which state each key on disk names, and add that state to the key.
        **_in_each_backend("hash", keys.hash_backend),
        # Tell new backend objects from those of compiles that began earlier. This must follow `hash`.
        **_in_each_backend("__init__", keys.create_backend),
        # Pin the compile to the state that its key in memory names.
        f"{_JIT}._do_compile": partial(keys.compile_for_key, attach),
        # Accept `triton_ext=` in a launch.
        f"{_JIT}._pack_args": option.pack_args,
    }


def dynamo_at_import() -> Patches:
    """When the package is imported, because dynamo looks in its precompile cache before it calls us."""
    return {
        # Note whether `torch.compile` was given our backend, which it does not tell the cache.
        "torch._dynamo.eval_frame:_TorchDynamoContext.__call__": precompile.wrap_function,
        # Add the state to the key of the precompile cache.
        f"{_PACKAGE}:CompilePackage.source_id_from_fn": precompile.key_function,
        # Save a package under the key by which it was looked up.
        f"{_PACKAGE}:CompilePackage.initialize": precompile.open_package,
        # Record the code that stock's key loaded, to drop it when the plugin comes on.
        f"{_PACKAGE}:CompilePackage.install": precompile.install_package,
        # Make a file of `aot_compile` load only in its own state.
        f"{_PACKAGE}:SystemInfo.__init__": precompile.describe_system,
    }


def triton_when_on() -> Patches:
    """When the plugin is first turned on. What obeys a key comes before what changes one."""
    from ..host import transient
    from . import keys, slot

    return {
        # Run our stages hook before the program's.
        f"{_KNOBS}.add_stages_inspection_hook": property(slot.get_hook, slot.set_hook, slot.set_hook),
        # Build the stages for the state that the key on disk names.
        **_in_each_backend("add_stages", slot.add_stages),
        # Find the compile's cache entry, to keep the result of a transient failure out of it.
        "triton.compiler.compiler:get_cache_manager": transient.note_cache_entry,
        # Carry the pin to the thread of an asynchronous compile.
        "triton.runtime._async_compile:AsyncCompileMode.submit": keys.submit,
        # Leave to stock the asynchronous compiles that are already queued.
        f"{_JIT}.compile": property(keys.get_compile, keys.set_compile),
        # Pin a whole run of the autotuner, and start our autotuning if it is asked for.
        f"{_AUTOTUNER}.run": partial(keys.run_autotuner, partial(install, triton_when_autotuning)),
        # Keep separate best configs for each state.
        f"{_AUTOTUNER}.cache": property(keys.get_best_configs, keys.set_best_configs),
        # Add the state to the key in memory.
        "triton.runtime.jit:compute_cache_key": keys.key_launch,
    }


def inductor_when_on() -> Patches:
    """When the plugin is first turned on."""
    from . import inductor, untraced

    return {
        # Keep dynamo out of our autotuning and watchers, which a launch after a graph break leads it into.
        "torch._dynamo.convert_frame:CatchErrorsWrapper.__call__": untraced.convert_frame,
        # Pin a graph and its backward graph, and guard dynamo's frame on the state.
        "torch._inductor.compile_fx:compile_fx": inductor.compile_graph,
        # Add the state to the keys of the FX graph cache and the AOT autograd cache.
        "torch._inductor.codecache:FxGraphHashDetails.__init__": inductor.describe_graph,
        # Add it to the keys of programs that cache compiled graphs themselves, such as vLLM.
        "torch._inductor.codecache:CacheBase.get_system": inductor.describe_system,
        # Add it to the key of the code that templates generate.
        "torch._inductor.select_algorithm:GeneratedCodeCache.make_key": inductor.key_template,
        # Keep it out of the backend's hash, which torch computes once for the whole process.
        "torch.utils._triton:triton_backend": inductor.backend_with_stocks_hash,
        # Write the stamp into each kernel's source.
        "torch._inductor.codegen.triton:TritonKernel.inductor_meta_common": inductor.describe_kernel,
        # Compile a kernel in the state of its stamp, in any process.
        f"{_HEURISTICS}:CachingAutotuner._precompile_config": inductor.compile_kernel,
        # Accept `triton_ext=` in a launch inside a compiled function.
        f"{_TRACER}:TritonHOPifier.call_triton_kernel": inductor.trace_launch,
        # Hide that option from the analysis of which arguments a kernel writes.
        f"{_TRACER}:generate_ttir": inductor.find_mutations,
    }


def triton_when_autotuning() -> Patches:
    """When an autotuner first runs under TRITON_EXT_AUTOTUNE."""
    from . import autotune

    return {
        # Add a stock variant of each config.
        f"{_AUTOTUNER}.prune_configs": autotune.prune_configs,
        # Time a variant only if its code differs, and time a lone config on copies of its arrays.
        f"{_AUTOTUNER}._bench": autotune.bench,
    }


def inductor_when_autotuning() -> Patches:
    """When the process first receives a kernel whose stamp asks for autotuning."""
    from . import inductor_autotune as tuning

    return {
        # Add a stock variant of each config.
        f"{_HEURISTICS}:cached_autotune": tuning.add_stock_variants,
        # Record what each variant compiled to, and skip stock's pipeline where it would abort.
        f"{_HEURISTICS}:CachingAutotuner._precompile_config": tuning.compile_variant,
        # Give a variant the grid of the config that it came from.
        f"{_HEURISTICS}:PrecomputedGrid.generate": tuning.find_grid,
        # Time a variant only if its code differs, and time a lone config on copies of its arrays.
        f"{_HEURISTICS}:CachingAutotuner.autotune_to_one_config": tuning.choose,
        # Record each compiler's best config, as the start of its coordinate descent.
        f"{_HEURISTICS}:CachingAutotuner.benchmark_all_configs": tuning.note_times,
        # Run coordinate descent for both compilers.
        f"{_HEURISTICS}:CachingAutotuner.coordinate_descent_tuning": tuning.descend,
    }


def triton_when_watching(launcher: Callable[[Any], Any]) -> Patches:
    """When `triton-ext verify` or `bench` starts a program. These apply whatever the switch says."""
    from . import watched

    return {
        # See every launch.
        "triton.compiler.compiler:CompiledKernel.run": property(launcher),
        # Compile again a kernel that TRITON_STORE_BINARY_ONLY left in the cache without its IR.
        "triton.runtime.cache:FileCacheManager.get_group": watched.entry_with_ir,
        # Try every config, and keep no result on disk.
        f"{_AUTOTUNER}.check_disk_cache": lambda stock, tuner, key, configs, tune: tune(),
        # Tell the autotuner's trial launches from the program's own.
        f"{_AUTOTUNER}._bench": watched.mark_trial,
    }


def inductor_when_watching() -> Patches:
    """At the same moment, or as Python starts in a worker of such a program."""
    from . import watched

    return {
        # Make no static launcher, which would bypass Triton's.
        f"{_HEURISTICS}:StaticTritonCompileResult.can_statically_launch": watched.skip,
        # Take none from a cached graph either. Its kernels are then loaded from their source.
        "torch._inductor.triton_bundler:TritonBundler.load_autotuners": lambda *_: [],
        # Launch each kernel from Python, and not by replaying a CUDA graph.
        "torch._inductor.output_code:CompiledFxGraph.post_compile": watched.without_cuda_graphs,
        # Tell the autotuner's trial launches from the program's own.
        f"{_HEURISTICS}:CachingAutotuner.bench": watched.mark_trial,
        # Try every config, and keep no time that was taken under a watcher.
        "torch._inductor.runtime.autotune_cache:AutotuneCache.create": watched.skip,
        # Do the same for the choice among templates.
        "torch._inductor.codecache:CacheBase.get_local_cache": lambda *_: {},
        "torch._inductor.codecache:CacheBase.update_local_cache": watched.skip,
        # Keep a graph whose code follows from such times apart from an ordinary run's.
        "torch._inductor.codecache:FxGraphHashDetails.__init__": watched.describe_graph,
    }


def when_finding_steps(on_kernel: Wrapper, on_graph: Wrapper, on_replay: Wrapper) -> Patches:
    """When `triton-ext bench` runs a program again. Each only notes the moment of a call."""
    return {
        # The program's own launches come through these two, and no autotuner's trial does.
        "triton.runtime.jit:KernelInterface.__getitem__": on_kernel,
        "triton.compiler.compiler:CompiledKernel.__getitem__": on_kernel,
        "torch._inductor.output_code:CompiledFxGraph.__call__": on_graph,
        "torch.cuda.graphs:CUDAGraph.replay": on_replay,
    }


def when_verifying(start_worker: Wrapper) -> Patches:
    """As Python starts, in each process of a program under `triton-ext verify`."""
    # Tell a worker of the command, whatever environment it is given.
    return {"subprocess:Popen.__init__": start_worker}


@cache
def _install_once(section: Callable[..., Patches], *arguments: Any) -> None:
    patches = section(*arguments)
    # Triton is wholly loaded by now, so a release that lacks one target is refused before any is patched.
    for target, patch in patches.items():
        if target.startswith("triton."):
            patching.find(target, patch)
    _patcher.install(patches)


def install(section: Callable[..., Patches], *arguments: Any) -> None:
    """Install a section, unless it is installed already."""
    with _lock:
        _install_once(section, *arguments)


def check_torch() -> None:
    """Raise now any error that a program would meet as torch loads its parts."""
    for section in (dynamo_at_import, inductor_when_on, inductor_when_autotuning, inductor_when_watching):
        for target, patch in section().items():
            patching.find(target, patch)
