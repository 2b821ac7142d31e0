// What the library shares with its passes, and how they are run and checked.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/Pass/Pass.h"
#include "llvm/Support/JSON.h"

#include <stdexcept>

namespace triton_ext {

using namespace mlir;

/// A Triton release as major * 100 + minor.
enum Release : unsigned { k3_6 = 306, k3_7 = 307, k3_8 = 308, k3_9 = 309 };

struct Gpu;

/// Tensors have layouts from TTGIR on.
enum class Stage { Ttir, Ttgir };

/// A dialect without ops: it ties our state to the MLIR context, and gives
/// Triton's layouts their short names when a module is printed.
class Session : public Dialect {
public:
  explicit Session(MLIRContext *context);
  static constexpr StringLiteral getDialectNamespace() { return "triton_ext"; }
  static Session &of(MLIRContext *context) {
    return *context->getOrLoadDialect<Session>();
  }

  /// The Triton that will lower the result.
  unsigned host = k3_8;

  /// Forgets the rest, which belongs to one run of a pipeline.
  void reset();
  /// Whether the kernel declares that two pointer arguments overlap only at the
  /// same offsets.
  bool disjoint = false;
  /// What `use-gpu` has put in place of the target's own.
  std::shared_ptr<const Gpu> gpu;
  /// Stock's finished code, or null.
  ModuleOp reference;
  /// The pipeline's input, until a pass changes the copy that it runs on.
  ModuleOp unchanged;
  /// Each pass leaves its findings here, under its own name.
  llvm::json::Object report;
};

/// Input that we cannot or will not handle. It ends the call, not the process.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// "file:line:column" of the innermost source position, or empty.
std::string sourcePosition(Location location);

/// "position: 'op name' predicate".
std::string describe(Operation *op, const Twine &predicate);

[[noreturn]] void refuse(const Twine &reason);
[[noreturn]] void refuse(Operation *op, const Twine &reason);

/// A pass that is given its name and its checker by Plugin/Passes.def.
struct NamedPass : OperationPass<ModuleOp> {
  /// Describes the first way in which a pass has changed the program.
  using Checker = std::optional<std::string> (*)(ModuleOp before,
                                                 ModuleOp after);

  using OperationPass::OperationPass;
  StringRef getArgument() const final { return argument; }
  StringRef getName() const final { return argument; }
  /// Its entry in the report.
  llvm::json::Value &findings() {
    return Session::of(&getContext()).report[argument];
  }
  /// MLIR's own frames cannot be unwound, so a refusal becomes a diagnostic.
  void runAndCheck(function_ref<void(ModuleOp)> transform);

  StringRef argument;
  /// Null for a pass that only reports.
  Checker checker = nullptr;
};

template <typename Derived> struct ModulePass : NamedPass {
  ModulePass() : NamedPass(typeId()) {}
  static TypeID typeId() {
    static SelfOwningTypeID id;
    return id;
  }
  /// `Pass::clone` copies the options' values.
  std::unique_ptr<Pass> clonePass() const final {
    auto copy = std::make_unique<Derived>();
    copy->argument = argument;
    copy->checker = checker;
    return copy;
  }
  void runOnOperation() final {
    runAndCheck([this](ModuleOp module) {
      static_cast<Derived *>(this)->transform(module);
    });
  }
};

} // namespace triton_ext

MLIR_DECLARE_EXPLICIT_TYPE_ID(triton_ext::Session)
