#include "Stock/Expectations.h"

#include "IR/Edits.h"
#include "IR/Memory.h"

namespace triton_ext {

static bool isAmdMatrix(const Layout *layout) {
  return layout && (layout->is(Encoding::Mfma) || layout->is(Encoding::Wmma));
}

/// Whether a store's value is a matmul's result, after ops of one operand.
static bool storesMatrixResult(StoreOp store, Layouts &layouts) {
  Value value = store.getValue();
  for (Operation *op; (op = value.getDefiningOp()) && isTensor(value) &&
                      isComputation(op) && op->getNumOperands() == 1;)
    value = op->getOperand(0);
  return isAmdMatrix(layouts.of(value));
}

/// The loads behind `operand`, if it is made of loads and constants alone,
/// element by element.
static SmallVector<Value> loadsBehind(Value operand) {
  SmallVector<Value> loads;
  SetVector<Value> slice;
  slice.insert(operand);
  for (size_t i = 0; i < slice.size(); ++i) {
    using enum OpKind;
    Operation *op = slice[i].getDefiningOp();
    OpKind kind = kindOf(op);
    if (kind == Load)
      loads.push_back(slice[i]);
    else if (llvm::is_contained({Constant, Convert, Elementwise, ExpandDims,
                                 Broadcast, Reshape, Trans, Join, Split,
                                 Upcast},
                                kind))
      slice.insert_range(op->getOperands());
    else
      return {};
  }
  return loads;
}

/// The loads that `roots` are made from by ops of one operand, and, given a
/// `flow`, through loops and branches.
static SmallVector<Operation *> loadsFeeding(ArrayRef<Value> roots,
                                             const ControlFlow *flow) {
  SmallVector<Operation *> loads;
  backwardSlice(roots, flow, [&](Operation *op) {
    using enum OpKind;
    if (isa<LoadOp>(op))
      loads.push_back(op);
    return llvm::is_contained({Convert, Trans, Reshape, Elementwise},
                              kindOf(op)) &&
           op->getNumOperands() == 1;
  });
  return loads;
}

Expectations::Expectations(ModuleOp module, Upcoming upcoming,
                           const Target &target, Layouts &layouts,
                           const ControlFlow &flow, const AxisInfo &axes)
    : matmulsArePlaceholders(upcoming.matmul),
      stagesEveryLoad(target.vendor == Target::Nvidia),
      epilogueIsUpcoming(upcoming.epilogue && !upcoming.matmul) {
  std::vector<Operation *> ops = opsInOrder(module);
  SmallVector<Value> multiplied, buffered;

  for (Operation *op : ops) {
    bool passesOn =
        kindOf(op) == OpKind::Elementwise || kindOf(op) == OpKind::Convert;
    if (isMatmul(op) || isAsyncDot(op) ||
        (passesOn && llvm::any_of(op->getOperands(), [&](Value operand) {
           return followsMatmul(operand);
         })))
      results.insert_range(op->getResults());
    if (isMatmul(op)) {
      hasMatmul = true;
      for (OpOperand &operand : op->getOpOperands())
        if (operand.getOperandNumber() != 2 && isTensor(operand.get())) {
          multiplied.push_back(operand.get());
          operands.insert(stripConverts(operand.get()));
        }
    } else if (stagesOperand(op) && op->getNumOperands()) {
      buffered.push_back(op->getOperand(0));
    }
  }
  // Shared-memory layouts are picked to suit the load that fills them.
  kept.insert_range(loadsFeeding(buffered, &flow));
  unpipelined.insert_range(loadsFeeding(multiplied, nullptr));
  for (Operation *load : loadsFeeding(multiplied, &flow))
    if (!unpipelined.contains(load))
      kept.insert(load);

  // The pipeliner's buffers start empty, and are freed after their loop.
  uint64_t live = 0;
  for (Operation *op : ops) {
    Role role = roleOf(op);
    if (role == Role::Allocate && op->getNumResults() &&
        spaceOf(op->getResult(0)) == Space::Shared && !op->getNumOperands())
      live += nominalBytes(op->getResult(0));
    else if (role == Role::Free && op->getNumOperands() &&
             spaceOf(op->getOperand(0)) == Space::Shared)
      live -= std::min(live, nominalBytes(op->getOperand(0)));
    residentBytes = std::max(residentBytes, live);
  }

  for (Operation *op : ops) {
    // Until AccelerateMatmul, a dot's layouts are placeholders that no access
    // should adapt to. That pass derives the real ones from the loads'
    // dimension order.
    if (upcoming.matmul && hasMatmul && isAccess(op))
      kept.insert(op);
    // AMD's OptimizeEpilogue picked the layouts of these.
    if (auto store = dyn_cast<StoreOp>(op);
        store && storesMatrixResult(store, layouts) &&
        !layouts.of(store.getValue())->is(Encoding::Blocked))
      kept.insert(op);
    if (auto loop = dyn_cast<ForOp>(op);
        loop && upcoming.stages &&
        (upcoming.stages > 1 || requestsPipelining(op))) {
      // One stage's tiles are in use while the others' are on their way.
      residentBytes = std::max(residentBytes,
                               keepPipelinedLoads(loop, layouts, flow, axes) *
                                   std::max(upcoming.stages - 1, 1u));
    }
  }
}

bool Expectations::isEpilogueValue(OpOperand &operand) const {
  auto store = dyn_cast<StoreOp>(operand.getOwner());
  return epilogueIsUpcoming && hasMatmul && store &&
         &operand == &store.getValueMutable();
}

bool Expectations::bypassesConvert(OpOperand &operand, const Layout *from,
                                   const Layout *to) const {
  return isAmdMatrix(from) && to->is(Encoding::Blocked) &&
         isEpilogueValue(operand);
}

Operation *Expectations::bypassedConvert(Operation *op,
                                         Layouts &layouts) const {
  auto store = dyn_cast<StoreOp>(op);
  if (!store || !isTensor(store.getValue()) ||
      !isEpilogueValue(store.getValueMutable()))
    return nullptr;
  Operation *step = store.getValue().getDefiningOp();
  while (kindOf(step) == OpKind::Elementwise && step->hasOneUse() &&
         step->getNumOperands() == 1)
    step = step->getOperand(0).getDefiningOp();
  bool matches =
      kindOf(step) == OpKind::Convert && step->hasOneUse() &&
      bypassesConvert(store.getValueMutable(), layouts.ofSource(step),
                      layouts.of(store.getValue()));
  return matches ? step : nullptr;
}

void preventBuffer(Operation *convert, Layouts &layouts) {
  Value source = convert->getOperand(0);
  const Layout *operand = layouts.ofResult(convert);
  if (fitsBuffer(source) || !operand->is(Encoding::DotOperand) ||
      !operand->known)
    return;
  convertSource(convert, layouts.retype(source.getType(),
                                        layouts.encode(operand->linear)));
}

/// The pipeliner takes the loads that a loop's matmuls depend on, or all of
/// them if the user asked for it.
uint64_t Expectations::keepPipelinedLoads(ForOp loop, Layouts &layouts,
                                          const ControlFlow &flow,
                                          const AxisInfo &axes) {
  Block &body = *loop.getBody();
  SetVector<Operation *> slice;
  for (Operation &op : body) {
    if (kindOf(&op) == OpKind::For || kindOf(&op) == OpKind::While)
      return 0;
    if (isMatmul(&op) || requestsPipelining(loop))
      slice.insert(&op);
  }
  for (size_t i = 0; i < slice.size(); ++i)
    for (Value operand : slice[i]->getOperands()) {
      if (const Merge *merge = flow.mergeOf(operand))
        if (merge->owner == loop.getOperation())
          operand = merge->sources.back()->get();
      Operation *definition = operand.getDefiningOp();
      if (definition && definition->getBlock() == &body)
        slice.insert(definition);
    }

  // AMD buffers only what is converted straight to an operand. Buffering other
  // loads would take shared memory that the kernel was not tuned for.
  DenseSet<Value> direct;
  for (Operation *op : slice)
    if (isMatmul(op) && !stagesEveryLoad)
      for (Value operand : op->getOperands().take_front(2))
        direct.insert_range(loadsBehind(operand));

  uint64_t bytes = 0;
  for (Operation *op : slice) {
    if (kindOf(op) != OpKind::Load)
      continue;
    Value value = op->getResult(0);
    const Layout *layout = layouts.of(value);
    if (!layout || !layout->known)
      continue;
    unsigned widest = 1;
    for (unsigned dim = 0; dim < layout->shape().size(); ++dim)
      widest = std::max(widest, std::min(layout->linear.runAlong(dim),
                                         axes.maxVector(op, dim)));
    // AMD keeps other loads in registers, where any layout will do.
    bool isTile = layout->linear.elementsPerThread() > 1;
    if (widest * elementBytes(value.getType()) >= kMinCopyBytes &&
        (stagesEveryLoad || isTile)) {
      kept.insert(op);
      if (stagesEveryLoad || direct.contains(value)) {
        staged.insert(value);
        bytes += tensorBytes(value);
      }
    }
  }
  return bytes;
}

} // namespace triton_ext
