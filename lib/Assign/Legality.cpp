#include "Assign/Legality.h"

#include "Graph/Pins.h"
#include "Lowering/Faults.h"

namespace triton_ext {

/// LLVM takes minutes over code that is unrolled much further than this.
static constexpr unsigned kMaxElementsPerThread = 64;

static SmallVector<Value> operandsOf(const Variable &variable) {
  SmallVector<Value> operands;
  for (Operation *op : variable.ops)
    llvm::append_range(operands, op->getOperands());
  if (variable.merge)
    operands.append(variable.merge->sourceValues());
  return operands;
}

static bool isLegalUpcast(const Kernel &kernel, Operation *op, Choice choice) {
  return upcastsCorrectly(op, choice.in->linear, choice.out->linear,
                          kernel.axes.varyingBits(op->getOperands().back()));
}

/// A layout that an operand arrives in, as a matmul's result does, is unrolled
/// that far in any case.
static bool unrollsTooFar(Kernel &kernel, const Variable &variable,
                          const Layout *layout) {
  return layout->linear.elementsPerThread() >
             std::max(kMaxElementsPerThread,
                      4 * variable.present.in->linear.elementsPerThread()) &&
         llvm::none_of(operandsOf(variable), [&](Value operand) {
           return isTensor(operand) &&
                  kernel.layouts.of(stripConverts(operand)) == layout;
         });
}

/// Such an op emits no code, however many elements a thread holds.
static bool onlyRenames(const Variable &variable) {
  return kindOf(variable.op()) == OpKind::Trans ||
         kindOf(variable.op()) == OpKind::Reshape;
}

static bool mayHoldOperandLayout(const Variable &variable) {
  using enum OpKind;
  return llvm::is_contained({Elementwise, ExpandDims, Broadcast, Reshape, Trans,
                             Join, Split, Load, LocalLoad, Constant, Splat,
                             MakeRange, Upcast},
                            kindOf(variable.op()));
}

bool isLegal(Kernel &kernel, const Variable &variable, Choice choice) {
  if (!choice.in->known || (choice.out && !choice.out->known))
    return false;
  if (kernel.target.host < k3_8 &&
      (cutsWmmaTile(choice.in) || cutsWmmaTile(choice.out)))
    return false;
  const LinearLayout &layout = choice.in->linear;
  const LinearLayout &present = variable.present.in->linear;
  if (layout.lane.size() != present.lane.size() ||
      layout.warp.size() != present.warp.size() ||
      layout.block.size() != present.block.size())
    return false;
  if (!onlyRenames(variable) && unrollsTooFar(kernel, variable, choice.in))
    return false;
  // A histogram counts duplicate registers twice, and Triton's canonicalizer
  // would fold away any convert that stood between it and such a vector.
  if (layout.shape.size() == 1 && layout.hasDuplicateRegisters())
    return false;
  if (choice.in->encoding->unsliced().kind == Encoding::DotOperand &&
      choice != variable.present && !mayHoldOperandLayout(variable))
    return false;
  // Every choice of a cat replicates along the same bits as its current one.
  for (Value operand : operandsOf(variable))
    if (comesFromCat(operand) && shapeOf(operand) == choice.in->shape() &&
        !mayFollowCat(kernel.target,
                      kernel.layouts.of(stripConverts(operand))->linear,
                      layout))
      return false;

  return llvm::all_of(variable.ops, [&](Operation *op) {
    // Which block touches an address is not ours to change.
    if (!isComputation(op) && layout.block != present.block)
      return false;
    return kernel.constraints.allows(op, choice.in) &&
           layout.warpCopies() <= kernel.ordering.maxWarpCopies(op) &&
           (kindOf(op) == OpKind::Upcast
                ? isLegalUpcast(kernel, op, choice)
                : lowersCorrectly(kernel.target, op, choice.in));
  });
}

Operation *findOpWithoutLayout(const Graph &graph) {
  for (const Variable &variable : graph.variables)
    if (Operation *op = variable.op();
        kindOf(op) == OpKind::Upcast &&
        !isLegalUpcast(graph.kernel, op, variable.choices.front()))
      return op;
  return nullptr;
}

} // namespace triton_ext
