"""Have LLVM work on each kernel once, with its helpers linked in.

Left to itself, numba optimises every helper twice and makes machine code of it, and then does all that again inside
each caller. That is most of the time of compiling. This uses parts of numba that are not public.
"""

from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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
        passes, builder = self._codegen._module_pass_manager()
        passes.run(module, builder)


class OnceCompiler(Compiler):
    """Numba's `pipeline_class` for kernels and helpers."""

    def define_pipelines(self) -> Any:
        state = self.state
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()
