#include "Plugin/Interface.h"

#include "Check/Check.h"
#include "IR/DeadCode.h"
#include "IR/Json.h"
#include "IR/Tags.h"
#include "IR/Text.h"
#include "Observable/Survey.h"
#include "Restructure/Restructure.h"
#include "Stock/Mends.h"
#include "Stock/Needs.h"
#include "Stock/Screen.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ErrorHandling.h"

#include <cstring>
#include <mutex>

namespace triton_ext {
#define TRITON_EXT_PASS(name, creator) std::unique_ptr<NamedPass> creator();
#include "Plugin/Passes.def"
} // namespace triton_ext

using namespace triton_ext;

namespace {

/// The names of our passes, for the message about one that is not ours.
std::string passNames;

void registerPasses() {
  // This LLVM is our own hidden copy, so the host's handler stays as it is.
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { refuse(reason); });
  llvm::ListSeparator comma;
  auto add = [&](StringRef name, std::unique_ptr<NamedPass> (*create)()) {
    registerPass([=] {
      std::unique_ptr<NamedPass> pass = create();
      pass->argument = name;
      return pass;
    });
    passNames += (StringRef(comma) + name).str();
  };
#define TRITON_EXT_PASS(name, creator) add(name, creator);
#include "Plugin/Passes.def"
}

/// Outside `answer`, each of whose instances would have a flag of its own.
std::once_flag registered;

char *copyOf(const std::string &text) { return strdup(text.c_str()); }

/// Runs `body` in a context of its own, and turns what it throws into a result.
template <typename Body> void answer(TritonExtResult *result, Body body) {
  *result = {TRITON_EXT_OK, nullptr, nullptr, nullptr};
  try {
    std::call_once(registered, registerPasses);
    MLIRContext context(MLIRContext::Threading::DISABLED);
    context.printOpOnDiagnostic(false);
    if (std::optional<std::string> difference = body(context)) {
      result->status = TRITON_EXT_DIFFERENT;
      result->message = copyOf(*difference);
    }
    std::string report;
    llvm::raw_string_ostream(report)
        << llvm::json::Value(std::move(Session::of(&context).report));
    result->report = copyOf(report);
  } catch (const std::exception &error) {
    result->status = TRITON_EXT_ERROR;
    result->message = copyOf(error.what());
  }
}

bool giveIfChanged(ModuleOp original, ModuleOp module,
                   TritonExtResult *result) {
  if (!OperationEquivalence::isEquivalentTo(original, module,
                                            OperationEquivalence::None))
    result->module = copyOf(printModule(module));
  return result->module;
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

void triton_ext_run(const char *text, size_t size, const char *pipeline,
                    unsigned host, TritonExtResult *result) {
  answer(result, [&](MLIRContext &context) -> std::optional<std::string> {
    Session::of(&context).host = host;
    OwningOpRef<ModuleOp> module = parseModule({text, size}, context);
    OwningOpRef<ModuleOp> original = module->clone();
    runPipeline(*module, pipeline);
    if (!giveIfChanged(*original, *module, result))
      return std::nullopt;
    return findDifference(*original, *module);
  });
}

void triton_ext_restructure(const char *text, size_t size, const char *name,
                            unsigned host, TritonExtResult *result) {
  answer(result, [&](MLIRContext &context) -> std::optional<std::string> {
    Session::of(&context).host = host;
    OwningOpRef<ModuleOp> module = parseModule({text, size}, context);
    eraseDeadCode(*module);
    OwningOpRef<ModuleOp> original = module->clone();
    unsigned taken = restructure(*module, name);
    Session::of(&context).report[name] = taken;
    if (!taken)
      return std::nullopt;
    result->module = copyOf(printModule(*module));
    return findDifferenceInEffects(*original, *module);
  });
}

void triton_ext_mark(const char *text, size_t size, unsigned threads,
                     int keepOrder, unsigned host, TritonExtResult *result) {
  answer(result, [&](MLIRContext &context) -> std::optional<std::string> {
    Session &session = Session::of(&context);
    session.host = host;
    OwningOpRef<ModuleOp> module =
        parseModule({text, size}, context, Stage::Ttir);
    session.report["stalls_stock"] = stallsStock(*module, threads);
    session.report["restructurings"] = findRestructurings(*module);
    reportNeedForStock(findNeedForStock(*module, keepOrder));
    Survey survey(*module, /*corrects=*/true);
    survey.write();
    session.report["has_false_facts"] = !survey.corrections.empty();
    session.report["may_have_twins"] =
        llvm::count_if(llvm::make_second_range(survey.exposures),
                       std::mem_fn(&Exposure::rounds)) > 1;
    if (Operation *op = findExposedComputation(*module, survey.exposures,
                                               /*treesOnly=*/true))
      session.report["observes_layouts"] =
          toJson(describe(op, "needs stock's combining tree"));
    result->module = copyOf(printModule(*module));
    return std::nullopt;
  });
}

void triton_ext_mend(const char *text, size_t size, unsigned host,
                     TritonExtResult *result) {
  answer(result, [&](MLIRContext &context) -> std::optional<std::string> {
    Session::of(&context).host = host;
    OwningOpRef<ModuleOp> module = parseModule({text, size}, context);
    OwningOpRef<ModuleOp> original = module->clone();
    applyCorrections(*module);
    mergeCopiedEffects(*module);
    guardThreadLocality(*module);
    giveIfChanged(*original, *module, result);
    return std::nullopt;
  });
}

void triton_ext_finish(const char *text, size_t size, const char *stockText,
                       size_t stockSize, int disjoint, unsigned host,
                       TritonExtResult *result) {
  answer(result, [&](MLIRContext &context) {
    Session &session = Session::of(&context);
    session.host = host;
    OwningOpRef<ModuleOp> module = parseModule({text, size}, context), finished;
    Program ours{*module, readMarks(*module)}, stock;
    Reference reference{nullptr, /*hasPlaceholders=*/false, bool(disjoint)};
    if (stockSize) {
      finished = parseModule({stockText, stockSize}, context);
      stock = {*finished, readMarks(*finished)};
      reference.program = &stock;
    }
    // A pass may have made a corrected op anew.
    applyCorrections(*module);
    if (std::optional<std::string> change =
            findObservableChange(*module, stock.module))
      session.report["observes_layouts"] = toJson(*change);
    splitByteShuffles(*module);
    Layouts layouts(&context);
    reportNeedForStock(findEarlyLoad(ours, reference));
    reportNeedForStock(findLostClusterBarrier(ours, reference, layouts));
    unsigned added = restoreMemoryOrder(ours, reference, layouts);
    session.report["barriers_added"] = added;
    session.report["waits_longer"] =
        added && waitsLonger(ours, reference, layouts);
    std::optional<std::string> difference = findDifference(ours, reference);
    eraseTags(*module);
    result->module = copyOf(printModule(*module));
    return difference;
  });
}

void triton_ext_check(const char *before, size_t beforeSize, const char *after,
                      size_t afterSize, TritonExtResult *result) {
  answer(result, [&](MLIRContext &context) {
    OwningOpRef<ModuleOp> first = parseModule({before, beforeSize}, context);
    OwningOpRef<ModuleOp> second = parseModule({after, afterSize}, context);
    return findDifference(*first, *second);
  });
}

void triton_ext_release(TritonExtResult *result) {
  for (char **text : {&result->module, &result->report, &result->message})
    free(std::exchange(*text, nullptr));
}
