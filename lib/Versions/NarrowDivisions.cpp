#include "Analysis/Signs.h"
#include "IR/Divisions.h"
#include "IR/Tags.h"
#include "Loops/Eligibility.h"
#include "Loops/TiledLoop.h"
#include "Versions/Bounds.h"
#include "Versions/Sizes.h"

namespace triton_ext {

static bool dividesTile(Operation *op) {
  return isDivision(op) && isTensor(op->getResult(0));
}

bool isSlowDivision(Operation *op) {
  return dividesTile(op) && (integerWidthOf(op->getResult(0)) > 32 ||
                             !constantOf(op->getOperand(1)));
}

static void narrow(BinaryOp division) {
  TtirBuilder builder(division, withoutTags(division.getLoc()));
  Value result = division->getResult(0);
  Type word = IntegerType::get(division.getContext(), 32);
  Value dividend = builder.resize(division.getLhs(), word), divisor;
  if (std::optional<int64_t> number = constantOf(division.getRhs()))
    divisor = builder.integer(word, *number);
  else
    divisor = builder.resize(stripRepeats(division.getRhs()), word);
  Value narrowed = builder.apply(
      arithmeticOf(division) == Arithmetic::Div ? "arith.divui" : "arith.remui",
      {dividend, divisor});
  result.replaceAllUsesWith(
      builder.cast("arith.extui", narrowed, result.getType()));
  division->erase();
}

llvm::json::Value narrowDivisions(ModuleOp module) {
  if (!mayVersion(module) || !mayRestructure(module))
    return 0;
  // The work is done on a copy, since there may turn out to be none.
  OwningOpRef<ModuleOp> fast = module.clone();
  ControlFlow flow(*fast);
  Signs signs(*fast, flow);
  RunTimeTest test(*fast);
  Bounds bounds(test);
  // One by a constant is cheap already, but only a known sign proves its runs.
  SmallVector<BinaryOp> divisions =
      llvm::filter_to_vector(opsOfType<BinaryOp>(*fast), [&](BinaryOp op) {
        return dividesTile(op) && !isUnsigned(op) &&
               (isSlowDivision(op) ||
                signs.ofDividend(op) != Sign::NonNegative) &&
               bounds.canBound(op->getResult(0));
      });
  if (llvm::none_of(divisions, isSlowDivision))
    return 0;
  for (BinaryOp division : divisions)
    bounds.require(division->getResult(0));
  bounds.finish();
  llvm::for_each(divisions, narrow);
  module.getBodyRegion().takeBody(fast->getBodyRegion());
  return divisions.size();
}

} // namespace triton_ext
