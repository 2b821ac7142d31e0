#include "Restructure/NarrowLoads.h"

#include "Analysis/EqualRuns.h"
#include "Graph/Tilings.h"
#include "IR/DeadCode.h"
#include "IR/Tags.h"
#include "IR/TileBuilder.h"
#include "Restructure/Sampler.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {
namespace {

bool hasRuns(Operation *op, const EqualRuns &runs) {
  return kindOf(op) == OpKind::Load &&
         llvm::any_of(runs.of(op->getResult(0)),
                      [](int64_t run) { return run > 1; });
}

/// Order/Pairs.h matches such a load with the write element by element, so the
/// two must keep one shape.
bool mayAliasWrite(Operation *load, const Marks &marks) {
  Mark own = marks.lookup(load);
  return llvm::any_of(marks, [&](const auto &entry) {
    const auto &[op, mark] = entry;
    return globalEffectOf(op) == Effect::Writes &&
           ((mark.bases & own.bases) || mark.offsets == own.offsets);
  });
}

/// Whether some thread holds two elements of one run.
bool repeatsInThread(const LinearLayout &layout, const Shape &steps) {
  Basis within = 0;
  for (auto [dim, step] : llvm::enumerate(steps))
    within |= (step - 1) * strideOf(layout.shape, dim);
  return countBases(layout.reg, within);
}

/// The values that matmuls' operands are made of, element by element. They
/// change threads on the way, so a smaller tile is less to move.
DenseSet<Value> operandParts(ModuleOp module) {
  using enum OpKind;
  DenseSet<Value> parts;
  std::vector<Operation *> ops = opsInOrder(module);
  for (Operation *op : llvm::reverse(ops))
    if (isMatmul(op))
      parts.insert_range(op->getOperands().take_front(2));
    else if (llvm::is_contained({Elementwise, Convert, Trans}, kindOf(op)) &&
             parts.contains(op->getResult(0)))
      parts.insert_range(op->getOperands());
  return parts;
}

/// Spreads the small tile over the threads, in the wide one's dimension order.
const Layout *layoutFor(const Sample &sample, Layouts &layouts) {
  const Layout *wide = layouts.of(sample.value);
  const Layout *like = layouts.get(wide->encoding, sample.shape());
  size_t threadBits = wide->linear.lane.size() + wide->linear.warp.size();
  unsigned share =
      std::max({1u << indexBits(like->shape()) >> threadBits,
                kMinCopyBytes / elementBytes(sample.value.getType()), 1u});
  Dims sizes = wide->encoding->sizePerThread;
  for (auto [size, step] : llvm::zip(sizes, sample.steps))
    size = step > 1 ? 1 : std::min(size, share);
  return blockedTiling(layouts, like, wide->encoding->order, sizes);
}

class Narrowing {
public:
  explicit Narrowing(ModuleOp module)
      : vendor(Target::of(module).vendor), layouts(module.getContext()),
        runs(module), marks(markOps(module)), operands(operandParts(module)),
        sampler(layouts) {
    for (Operation *op : opsInOrder(module))
      if (hasRuns(op, runs))
        planLoad(op);
      else
        planUser(op);
  }

  unsigned apply() {
    // Sampling follows the old uses, so none changes until all is sampled.
    SmallVector<std::pair<Value, Value>> replacements;
    for (const auto &[value, steps] : narrow)
      replacements.emplace_back(value, widen({value, steps}));
    for (auto [value, widened] : replacements)
      value.replaceAllUsesWith(widened);
    sampler.finish();
    return loads;
  }

private:
  /// On AMD, LLVM merges a thread's equal loads by itself.
  bool gains(const Sample &sample) {
    return operands.contains(sample.value) ||
           (vendor == Target::Nvidia &&
            repeatsInThread(layouts.of(sample.value)->linear, sample.steps));
  }

  void planLoad(Operation *load) {
    Value tile = load->getResult(0);
    const Layout *layout = layouts.of(tile);
    Sample sample{tile, runs.of(tile)};
    if (!layout->is(Encoding::Blocked) || !layout->known ||
        !layout->linear.block.empty() || !gains(sample) ||
        mayAliasWrite(load, marks) || isUnrepeatable(load) ||
        !sampler.allowLoad(load, sample.steps, layoutFor(sample, layouts)))
      return;
    narrow[tile] = sample.steps;
    ++loads;
  }

  /// Arithmetic on a small tile stays small while its result has the same runs.
  void planUser(Operation *op) {
    OpKind kind = kindOf(op);
    if ((kind != OpKind::Elementwise && kind != OpKind::Convert) ||
        op->getNumResults() != 1)
      return;
    Sample sample{op->getResult(0), runs.of(op->getResult(0))};
    if (llvm::any_of(op->getOperands(),
                     [&](Value operand) {
                       auto found = narrow.find(operand);
                       return found != narrow.end() &&
                              found->second == sample.steps;
                     }) &&
        sampler.canTake(sample))
      narrow[sample.value] = sample.steps;
  }

  Value widen(const Sample &sample) {
    Value value = sampler.take(sample);
    Operation *op = sample.value.getDefiningOp();
    // The load's mark is for the load alone.
    TileBuilder builder(layouts, op, withoutTags(op->getLoc()));
    const Encoding *encoding = layouts.of(sample.value)->encoding;
    Shape shape = sample.shape();
    for (auto [dim, step] : llvm::enumerate(sample.steps))
      if (step > 1) {
        shape[dim] *= step;
        value = builder.repeat(value, dim, layouts.get(encoding, shape));
      }
    return value;
  }

  Target::Vendor vendor;
  Layouts layouts;
  EqualRuns runs;
  Marks marks;
  DenseSet<Value> operands;
  Sampler sampler;
  /// The values that are to be computed once for each run.
  llvm::MapVector<Value, Shape> narrow;
  unsigned loads = 0;
};

} // namespace

bool loadsRuns(ModuleOp module) {
  EqualRuns runs(module);
  return llvm::any_of(opsInOrder(module),
                      [&](Operation *op) { return hasRuns(op, runs); });
}

llvm::json::Value narrowLoads(ModuleOp module) {
  eraseDeadCode(module);
  unsigned loads = Narrowing(module).apply();
  eraseDeadCode(module);
  return loads;
}

} // namespace triton_ext
