#include "Plugin/Interface.h"

#include "Analysis/Frequencies.h"
#include "Check/Check.h"
#include "Check/Fetches.h"
#include "Check/Scans.h"
#include "Check/Versions.h"
#include "IR/Text.h"
#include "Sass/Multiprocessor.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ErrorHandling.h"

#include <mutex>

namespace triton_ext {
#define TRITON_EXT_PASS(name, function, checker)                               \
  llvm::json::Value function(ModuleOp);
#define TRITON_EXT_PASS_WITH_OPTIONS(name, creator, checker)                   \
  std::unique_ptr<NamedPass> creator();
#include "Plugin/Passes.def"
} // namespace triton_ext

using namespace triton_ext;

struct TritonExtContext {
  MLIRContext mlir{MLIRContext::Threading::DISABLED};
  std::vector<OwningOpRef<ModuleOp>> modules;
  /// The string of the latest result.
  std::string text;

  TritonExtModule *adopt(OwningOpRef<ModuleOp> module) {
    Operation *op = *modules.emplace_back(std::move(module));
    return reinterpret_cast<TritonExtModule *>(op);
  }
  const char *keep(std::string string) {
    return (text = std::move(string)).c_str();
  }
};

namespace {

template <llvm::json::Value (*function)(ModuleOp)>
struct FunctionPass : ModulePass<FunctionPass<function>> {
  void transform(ModuleOp module) { this->findings() = function(module); }
};

/// The names of our passes, for the message about one that is not ours.
std::string passNames;

void registerPasses() {
  // This LLVM is our own hidden copy, so the host's handler stays as it is.
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { refuse(reason); });
  llvm::ListSeparator comma;
  auto add = [&](StringRef name,
                 std::function<std::unique_ptr<NamedPass>()> create,
                 NamedPass::Checker checker) {
    registerPass([=] {
      std::unique_ptr<NamedPass> pass = create();
      pass->argument = name;
      pass->checker = checker;
      return pass;
    });
    passNames += (StringRef(comma) + name).str();
  };
#define TRITON_EXT_PASS(name, function, checker)                               \
  add(name, [] { return std::make_unique<FunctionPass<function>>(); }, checker);
#define TRITON_EXT_PASS_WITH_OPTIONS(name, creator, checker)                   \
  add(name, creator, checker);
#include "Plugin/Passes.def"
}

bool hasVersions(ModuleOp module) {
  return llvm::any_of(opsInOrder(module), [](Operation *op) {
    return op->hasAttr(kVersionsAttribute);
  });
}

ModuleOp unwrap(TritonExtModule *module) {
  return cast_or_null<ModuleOp>(reinterpret_cast<Operation *>(module));
}

/// Runs `body`, and turns what it throws into the result's error.
void answer(TritonExtContext *context, TritonExtResult *result,
            function_ref<void()> body) {
  *result = {};
  Session::of(&context->mlir).reset();
  try {
    body();
  } catch (const std::exception &error) {
    *result = {nullptr, nullptr, context->keep(error.what())};
  }
}

void runPipeline(ModuleOp module, StringRef pipeline) {
  std::string errors;
  llvm::raw_string_ostream os(errors);
  auto manager = PassManager::on<ModuleOp>(module.getContext());
  manager.enableVerifier(false);
  if (failed(parsePassPipeline(pipeline, manager, os)))
    refuse("unknown pass or option in '" + pipeline + "'; the passes are " +
           passNames);
  ScopedDiagnosticHandler handler(
      module.getContext(), [&](Diagnostic &diagnostic) { os << diagnostic; });
  if (failed(manager.run(module)))
    refuse(errors);
}

} // namespace

TritonExtContext *triton_ext_open(unsigned host) {
  static std::once_flag registered;
  std::call_once(registered, registerPasses);
  auto *context = new TritonExtContext;
  context->mlir.printOpOnDiagnostic(false);
  Session::of(&context->mlir).host = host;
  return context;
}

void triton_ext_close(TritonExtContext *context) { delete context; }

void triton_ext_parse(TritonExtContext *context, const char *text, size_t size,
                      int isTtir, TritonExtResult *result) {
  answer(context, result, [&] {
    result->module = context->adopt(parseModule(
        {text, size}, context->mlir, isTtir ? Stage::Ttir : Stage::Ttgir));
  });
}

void triton_ext_print(TritonExtContext *context, TritonExtModule *module,
                      TritonExtResult *result) {
  answer(context, result,
         [&] { result->text = context->keep(printModule(unwrap(module))); });
}

void triton_ext_run(TritonExtContext *context, TritonExtModule *module,
                    TritonExtModule *reference, const char *pipeline,
                    TritonExtResult *result) {
  answer(context, result, [&] {
    Session &session = Session::of(&context->mlir);
    session.unchanged = unwrap(module);
    session.reference = unwrap(reference);
    OwningOpRef<ModuleOp> copy = unwrap(module).clone();
    runPipeline(*copy, pipeline);
    if (!session.unchanged)
      result->module = context->adopt(std::move(copy));
    std::string report;
    llvm::raw_string_ostream(report)
        << llvm::json::Value(std::move(session.report));
    result->text = context->keep(std::move(report));
  });
}

void triton_ext_check(TritonExtContext *context, TritonExtModule *before,
                      TritonExtModule *after, int isTtir,
                      TritonExtResult *result) {
  answer(context, result, [&] {
    bool gainsVersions =
        !hasVersions(unwrap(before)) && hasVersions(unwrap(after));
    auto find = isTtir          ? findDifferenceInAccesses
                : gainsVersions ? findDifferenceInFetches
                                : findDifference;
    if (auto difference = find(unwrap(before), unwrap(after)))
      result->text = context->keep(std::move(*difference));
  });
}

double triton_ext_replay(const void *steps, int length, int blockWarps,
                         int resident, int blocks, double dramRate,
                         double l2Rate) {
  return sass::replay({static_cast<const sass::Step *>(steps), size_t(length)},
                      {blockWarps, resident, blocks, dramRate, l2Rate});
}
