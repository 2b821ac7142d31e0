#include "Check/Fetches.h"

#include "Check/Difference.h"
#include "Check/Interpreter.h"
#include "Fetch/PlainLoop.h"
#include "IR/TtirBuilder.h"
#include "IR/Validate.h"

namespace triton_ext {
namespace {

/// In elements computed, which take about a nanosecond each.
constexpr int64_t kBudget = 1 << 24;
/// More iterations than any loop fetches ahead, and a multiple of no depth.
constexpr int64_t kTrips = 7;
/// Arrays that overlap lie this many bytes apart.
constexpr int64_t kShift = 64;

/// Writes AMD's buffer accesses as Triton's own.
OwningOpRef<ModuleOp> withPlainAccesses(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  for (Operation *op : opsInOrder(*copy)) {
    std::optional<LoopAccess> access = LoopAccess::of(op);
    if (!access || !access->base)
      continue;
    TtirBuilder builder(op, op->getLoc());
    Type type = cast<ShapedType>(access->address.getType())
                    .clone(access->base.getType());
    SmallVector<Value> operands = {builder.createValue(
        "tt.addptr",
        {builder.createValue("tt.splat", access->base, type), access->address},
        type)};
    bool loads = !access->writes();
    if (!loads)
      operands.push_back(op->getOperand(isAtomic(op) ? 2 : 0));
    operands.append({access->mask, access->other});
    llvm::erase(operands, Value());
    op->replaceAllUsesWith(builder.create(loads          ? "tt.load"
                                          : isAtomic(op) ? "tt.atomic_rmw"
                                                         : "tt.store",
                                          operands, op->getResultTypes()));
    op->erase();
  }
  return copy;
}

void compare(const Execution &before, const Execution &after,
             Operation *kernel) {
  if (after.unorderedAccesses > before.unorderedAccesses)
    throw Difference{kernel,
                     "has lost a barrier between two accesses to one element"};
  forEachExtra(after.loads, before.loads, [](Operation *op, Address at) {
    throw Difference{op, "loads " + at.describe() +
                             ", which the original does not"};
  });
  for (const Execution *either : {&before, &after})
    for (const auto &[page, stored] : either->stores)
      for (unsigned slot = 0; slot < Address::kPageSize; ++slot)
        if (Address at{page, slot}; before.stored(at) != after.stored(at))
          throw Difference{stored.op, "leaves other bits in " + at.describe()};
}

void runTrials(Operation *before, Operation *after) {
  Shortcuts none;
  none.budget = kBudget;
  Inputs inputs;
  inputs.otherPrograms = 1;
  // A loop may step by a tile, and by the grid.
  std::optional<Execution> old;
  for (int64_t size = kTrips; size < kBudget; size *= 4) {
    inputs.integers.assign(before->getRegion(0).getNumArguments(), size);
    old = interpret(before, inputs, none);
    if (!old || old->mostTrips >= kTrips)
      break;
  }
  for (std::optional<int64_t> shift :
       {std::optional<int64_t>(), {0}, {kShift}, {-kShift}}) {
    inputs.arrayShift = shift;
    if (shift && old)
      old = interpret(before, inputs, none);
    if (std::optional<Execution> now =
            old ? interpret(after, inputs, none) : std::nullopt)
      compare(*old, *now, after);
  }
}

} // namespace

std::optional<std::string> findDifferenceInFetches(ModuleOp before,
                                                   ModuleOp after) {
  validate(after, Stage::Ttgir);
  OwningOpRef<ModuleOp> old = withPlainAccesses(before),
                        now = withPlainAccesses(after);
  try {
    Layouts layouts(after.getContext());
    checkLayouts({}, after, layouts);
    for (auto [a, b] : llvm::zip(*old->getBody(), *now->getBody()))
      if (kindOf(&a) == OpKind::Func)
        runTrials(&a, &b);
    return std::nullopt;
  } catch (const Difference &difference) {
    return describe(difference.op, difference.reason);
  }
}

} // namespace triton_ext
