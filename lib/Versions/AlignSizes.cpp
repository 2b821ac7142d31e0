#include "IR/DeadCode.h"
#include "IR/Tags.h"
#include "Loops/Eligibility.h"
#include "Versions/SeparateRows.h"
#include "Versions/Sizes.h"
#include "Versions/Strides.h"
#include "Widening/StridedGroups.h"

namespace triton_ext {
namespace {

/// In elements. It divides the plane of any image with even sides, such as 14
/// by 14, and twice as many would hardly be faster.
constexpr int64_t kVector = 4;
/// Each size takes an analysis of the kernel, and makes the test less likely.
constexpr size_t kMaxSizes = 24;

/// The integers that all programs agree on, where they meet others.
SetVector<Value> findSizes(ModuleOp module, const RunTimeTest &test,
                           const AxisInfo &proved) {
  SetVector<Value> sizes;
  for (Operation *op : opsInOrder(module)) {
    if (test.contains(op))
      continue;
    bool isUniform = op->getNumResults() == 1 &&
                     integerWidthOf(op->getResult(0)) &&
                     RunTimeTest::isSameInAllPrograms(op->getResult(0));
    for (Value operand : op->getOperands())
      if (!isUniform && integerWidthOf(operand) >= 32 && !constantOf(operand) &&
          RunTimeTest::isSameInAllPrograms(operand) &&
          proved.of(operand)[0].divisibility < kVector)
        sizes.insert(operand);
  }
  return sizes;
}

/// What the accesses and divisions would gain if some sizes were aligned.
class Gains {
public:
  Gains(ModuleOp module, int64_t threads)
      : module(module), flow(module), signs(module, flow),
        mayMerge(mayHaveStridedGroups(module)) {
    // Outside a loop, a thread with one element has nothing to widen.
    ops = llvm::filter_to_vector(opsInOrder(module), [&](Operation *op) {
      return (isa<LoadOp, StoreOp>(op) || isSlowDivision(op)) &&
             isTensor(op->getOperand(0)) &&
             (int64_t(1) << indexBits(shapeOf(op->getOperand(0)))) >
                 (loopDepthOf(op) ? threads / 2 : threads);
    });
  }

  AxisInfo assuming(const SetVector<Value> &sizes) const {
    return AxisInfo(
        module, flow, signs, [&](auto &, Value value, AxisInfo::Axes &axes) {
          if (sizes.contains(value))
            axes[0].divisibility = std::max(axes[0].divisibility, kVector);
        });
  }

  /// For each op and dimension, how many elements take one instruction.
  SmallVector<int64_t> of(const SetVector<Value> &sizes) const {
    AxisInfo axes = assuming(sizes);
    DenseMap<Operation *, int64_t> merged = mergedWidths(axes);
    SmallVector<int64_t> runs;
    for (Operation *op : ops)
      for (unsigned dim = 0; dim < shapeOf(op->getOperand(0)).size(); ++dim) {
        int64_t run = isAccess(op) ? axes.maxVector(op, dim) : 1;
        run = std::max(run, merged.lookup(op));
        for (Value result : op->getResults())
          run = std::max(run, axes.of(result)[dim].constancy);
        runs.push_back(std::min(run, kVector));
      }
    return runs;
  }

private:
  /// For each access that `merge-strided` would then take, the elements of the
  /// new vector.
  DenseMap<Operation *, int64_t> mergedWidths(const AxisInfo &axes) const {
    DenseMap<Operation *, int64_t> widths;
    if (!mayMerge)
      return widths;
    AffineForms forms(axes, signs, AffineForms::Overflow::Wraps);
    for (const StridedGroup &group :
         findStridedGroups(module, forms, /*disjoint=*/false))
      for (AccessOp member : group.members)
        widths[member] = group.run * group.members.size();
    return widths;
  }

  ModuleOp module;
  ControlFlow flow;
  Signs signs;
  bool mayMerge;
  SmallVector<Operation *> ops;
};

/// The fewest sizes that gain as much as all of them.
SetVector<Value> chooseSizes(ModuleOp module, const RunTimeTest &test,
                             int64_t threads) {
  Gains gains(module, threads);
  SetVector<Value> all = findSizes(module, test, gains.assuming({})),
                   needed = all;
  if (all.empty() || all.size() > kMaxSizes)
    return {};
  SmallVector<int64_t> best = gains.of(all);
  if (best == gains.of({}))
    return {};
  // A product is aligned more often than its factors, which come before it.
  for (Value size : all) {
    needed.remove(size);
    if (gains.of(needed) != best)
      needed.insert(size);
  }
  return needed;
}

/// Rounds it down, which changes nothing but what Triton can prove.
void align(Value size, const RunTimeTest &test) {
  SmallVector<OpOperand *> uses = test.usesInKernel(size);
  Operation *op = size.getDefiningOp();
  Operation *next = op ? op->getNextNode() : test.firstOpOfKernel();
  TtirBuilder builder(next, withoutTags(next->getLoc()));
  Value shift = builder.integer(size.getType(), llvm::Log2_64(kVector));
  Value vectors = builder.apply("arith.shrsi", {size, shift});
  Value aligned =
      builder.multiply(vectors, builder.integer(size.getType(), kVector));
  for (OpOperand *use : uses)
    use->set(aligned);
}

struct AlignSizesPass : ModulePass<AlignSizesPass> {
  Option<unsigned> threads{*this, "threads", llvm::cl::init(128),
                           llvm::cl::desc("The number in a block")};

  void transform(ModuleOp module) {
    findings() = 0;
    if (!mayVersion(module) || !mayRestructure(module))
      return;
    // The work is done on a copy, since it may turn out to gain nothing.
    OwningOpRef<ModuleOp> fast = module.clone();
    RunTimeTest test(*fast);
    Bounds bounds(test);
    collectStrides(*fast, bounds);
    bounds.finish();
    separateRows(*fast, test);
    SetVector<Value> sizes = chooseSizes(*fast, test, threads);
    if (sizes.empty())
      return;

    TtirBuilder &builder = test.builder;
    Type word = IntegerType::get(&getContext(), 32);
    Value bits;
    for (Value size : sizes) {
      Value own = builder.resize(test.atEntry(size), word);
      bits = bits ? builder.apply("arith.ori", {bits, own}) : own;
    }
    Value rest = builder.both(bits, builder.integer(word, kVector - 1));
    test.require(
        builder.compare(Comparison::Eq, rest, builder.integer(word, 0)));
    for (Value size : sizes)
      align(size, test);
    eraseDeadCode(*fast);
    module.getBodyRegion().takeBody(fast->getBodyRegion());
    findings() = sizes.size();
  }
};

} // namespace

bool hasUnalignedSize(ModuleOp module) {
  return mayVersion(module) &&
         llvm::any_of(module.getBody()->front().getRegion(0).getArguments(),
                      [](Value argument) {
                        return integerWidthOf(argument) >= 32 &&
                               !argument.use_empty() &&
                               hintOf(argument, kDivisibility).empty();
                      });
}

std::unique_ptr<NamedPass> createAlignSizesPass() {
  return std::make_unique<AlignSizesPass>();
}

} // namespace triton_ext
