"""Put each kernel through as few of numba's passes as it needs, and through LLVM's once, with its helpers linked in.

Left to itself, numba optimises every helper twice and makes machine code of it, and then does all that again inside
each caller. That is most of the time of compiling. This uses parts of numba that are not public.
"""

from copy import copy
from functools import cache
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core import typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager, register_pass

from cliquewise.runtime.lowering import LeanLower, builtin_signature


class _HelperLibrary(JITCodeLibrary):
    """It keeps its LLVM code as numba wrote it, for callers to link."""

    @property
    def codegen(self) -> Any:
        """Numba stores the address of a function's environment in its machine code, and here is none."""
        return SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _KernelLibrary(JITCodeLibrary):
    """It is optimised in one pass. The passes that numba adds are for reference counts, which kernels lack."""

    unrolls = False

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for function in module.functions:
            if function.is_declaration:
                continue
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"  # so that the arguments which it does not use are dropped
            elif function.name.startswith("_ZN7cpython"):  # it only unpacks the arguments
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        # These two double the code and its time of compiling, and few loops gain by them.
        tuning.loop_unrolling = self.unrolls
        tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(module, builder)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeanLowering(typed_passes.BaseNativeLowering):
    _name = "cliquewise_lowering"
    lowering_class = LeanLower


# Numba's others are for closures, exceptions, whole-array expressions and reference counts, which kernels lack.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    _LeanLowering,
    typed_passes.NoPythonBackend,
)


@cache
def _remembering(context: Any) -> Any:
    """The same typing context, with a memory for the signatures of built-in functions."""

    def resolve(function: Any, arguments: Any, named: Any) -> Any:
        has_constants = not all(isinstance(each, types.Type) for each in arguments)
        if named or has_constants or isinstance(function, types.Dispatcher):
            return context.resolve_function_type(function, arguments, named)
        return builtin_signature(context, function, tuple(arguments))

    twin = copy(context)
    twin.resolve_function_type = resolve
    return twin


class OnceCompiler(Compiler):
    """Numba's `pipeline_class` for kernels and helpers."""

    unrolls = False

    def define_pipelines(self) -> Any:
        state = self.state
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.unrolls = self.unrolls
        state.library.enable_object_caching()
        state.typingctx = _remembering(state.typingctx)
        pipeline = PassManager("kernel")
        for each in _PASSES:
            pipeline.add_pass(each)
        pipeline.finalize()
        return [pipeline]


class UnrollingCompiler(OnceCompiler):
    unrolls = True
