// Offers our passes to Triton's own plugin loader. Everything from MLIR in this
// file is the host's: each pass prints the module, hands the text to
// libtriton_ext through its C interface, and parses the answer.

#include "Host.h"
#include "Plugin/Interface.h"
#include "TritonPlugin.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <link.h>

using namespace mlir;
using namespace triton_ext;

namespace mlir::triton::gpu {
std::unique_ptr<Pass> createTritonGPURemoveLayoutConversions();
} // namespace mlir::triton::gpu

namespace {

class ForwardingPass
    : public PassWrapper<ForwardingPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ForwardingPass)

  ForwardingPass(const char *name, const std::vector<std::string> &options)
      : name(name), pipeline(name) {
    pipeline += '{';
    for (const std::string &option : options)
      pipeline += option + ' ';
    pipeline += '}';
  }

  StringRef getName() const override { return name; }
  StringRef getArgument() const override { return name; }

  void runOnOperation() override {
    std::string text;
    llvm::raw_string_ostream os(text);
    getOperation()->print(
        os, OpPrintingFlags().printGenericOpForm().enableDebugInfo());

    std::unique_ptr<TritonExtContext, decltype(&triton_ext_close)> context(
        triton_ext_open(host::kRelease), triton_ext_close);
    TritonExtResult result;
    triton_ext_parse(context.get(), text.data(), text.size(), false, &result);
    if (!result.error)
      triton_ext_run(context.get(), result.module, nullptr, pipeline.c_str(),
                     &result);
    if (result.error) {
      emitError(getOperation().getLoc(),
                Twine("triton_ext: ") + name + ": " + result.error);
      signalPassFailure();
    } else if (strstr(result.text, "\"needs_stock\":")) {
      runStocksPass();
    } else if (result.module) {
      triton_ext_print(context.get(), result.module, &result);
      replaceModule(result.text);
    }
  }

private:
  /// For a kernel with an op whose layouts only stock's pass can tell.
  void runStocksPass() {
    OpPassManager manager(ModuleOp::getOperationName());
    manager.addPass(triton::gpu::createTritonGPURemoveLayoutConversions());
    if (failed(runPipeline(manager, getOperation())))
      signalPassFailure();
  }

  void replaceModule(StringRef text) {
    auto parsed = parseSourceString<ModuleOp>(text, &getContext());
    if (!parsed)
      return signalPassFailure();
    getOperation()->setAttrs(parsed.get()->getAttrDictionary());
    getOperation().getBodyRegion().takeBody(parsed->getBodyRegion());
  }

  const char *name;
  std::string pipeline;
};

/// A pass's name in a pipeline, and in Python: add_assign_layouts.
template <size_t size> struct Names {
  constexpr Names(const char (&name)[size]) {
    std::ranges::copy(name, inPipeline);
    std::ranges::replace_copy(name, inPython + 4, '-', '_');
  }
  char inPipeline[size] = {};
  char inPython[size + 4] = "add_";
};

/// A template, because Triton's callbacks carry no state.
template <Names names> constexpr OfferedPass offer() {
  auto add = [](PassManager *manager, const std::vector<std::string> &options) {
    manager->addPass(
        std::make_unique<ForwardingPass>(names.inPipeline, options));
  };
  return {names.inPython, host::kPluginVersion, add, nullptr};
}

constexpr OfferedPass kPasses[] = {
#define TRITON_EXT_PASS(name, function, checker) offer<name>(),
#define TRITON_EXT_PASS_WITH_OPTIONS TRITON_EXT_PASS
#include "Plugin/Passes.def"
};

/// Tells whether the library that gave us MLIR has the LLVM revision that the
/// build checked. LLVM has no call for that, but it keeps the banner as text.
bool hostIsTheOneBuiltFor() {
  Dl_info host;
  if (!dladdr(reinterpret_cast<void *>(&mlir::registerPass), &host))
    return false;
  auto search = [](dl_phdr_info *library, size_t, void *path) -> int {
    if (strcmp(library->dlpi_name, static_cast<const char *>(path)))
      return false;
    // Backwards, because constants follow the code, which is far larger.
    for (int index = library->dlpi_phnum; index--;) {
      const ElfW(Phdr) &segment = library->dlpi_phdr[index];
      if (segment.p_type == PT_LOAD && !(segment.p_flags & PF_W) &&
          memmem(reinterpret_cast<void *>(library->dlpi_addr + segment.p_vaddr),
                 segment.p_filesz, host::kLlvm, strlen(host::kLlvm)))
        return true;
    }
    return false;
  };
  return dl_iterate_phdr(search, const_cast<char *>(host.dli_fname));
}

} // namespace

extern "C" TRITON_EXT_EXPORT const PluginInfo *tritonGetPluginInfo() {
  static const PluginInfo info = [] {
    // Triton compares only its own release, and that check can be turned off.
    bool matches = hostIsTheOneBuiltFor();
    if (!matches)
      fprintf(stderr,
              "triton_ext: the native plugin offers no passes: it was built "
              "for Triton %s with %s, and this Triton has another LLVM. Set "
              "TRITON_EXT=1 instead.\n",
              host::kTriton, host::kLlvm);
    return PluginInfo{.interfaceVersion = kPluginInterfaceVersion,
                      .name = "triton_ext",
                      .version = host::kPluginVersion,
                      .passes = kPasses,
                      .passCount = matches ? std::size(kPasses) : 0,
                      .dialects = nullptr,
                      .dialectCount = 0,
                      .ops = nullptr,
                      .opCount = 0,
                      .tritonVersion = host::kTriton};
  }();
  return &info;
}
