#include "Order/Trace.h"

#include "IR/Memory.h"

namespace triton_ext {
namespace {

/// Which of an op's steps a key is for. A region's two borders follow the last.
enum Part : unsigned { kAccess, kBefore, kAfter, kFirstBorder, kParts = 64 };

/// How many of stock's copies of one load are tried for a matching layout.
constexpr unsigned kMaxCopies = 8;

bool runsAtLeastOnce(ForOp loop) {
  auto first = constantOf(loop.getLowerBound());
  auto end = constantOf(loop.getUpperBound());
  return first && end && 0 <= *first && *first < *end;
}

/// Whether every warp needs its own copy of `value`, since it flows into a tile
/// that spans all warps, or into a loop's bounds.
bool isUsedByAll(Value value, Layouts &layouts) {
  constexpr size_t kMaxValues = 32;
  auto isEverywhere = [&](Value tile) {
    const Layout *layout = layouts.of(tile);
    return layout && layout->known && layout->linear.warpCopies() == 1;
  };
  SetVector<Value> values;
  values.insert(value);
  for (size_t i = 0; i < std::min(values.size(), kMaxValues); ++i)
    for (OpOperand &use : values[i].getUses()) {
      using enum OpKind;
      Operation *user = use.getOwner();
      OpKind kind = kindOf(user);
      if (llvm::is_contained({Elementwise, ExpandDims, Broadcast, Splat},
                             kind)) {
        if (isEverywhere(user->getResult(0)))
          return true;
        values.insert(user->getResult(0));
      } else if (kind == For
                     ? cast<ForOp>(user).isBoundOrStep(use)
                     : globalEffectOf(user) != Effect::None &&
                           llvm::any_of(user->getOperands(), isEverywhere)) {
        return true;
      }
    }
  return false;
}

class Builder {
public:
  Builder(Trace &trace, const Marks &marks, Layouts &layouts,
          const Bypasses &bypassed)
      : steps(trace.steps), barriers(trace.barriers), marks(marks),
        layouts(layouts), bypassed(bypassed) {}

  void addFunction(Operation *function) {
    steps[add(function)].key = {~uint64_t(0), kBefore, 0};
    // The caller may have accessed anything before, and may do so after.
    if (!isPublic(function))
      addCaller(function, kFirstBorder);
    for (Region &body : function->getRegions())
      addRegion(body, steps.size() - 1);
  }

private:
  unsigned add(Operation *op) {
    Step &step = steps.emplace_back();
    step.op = op;
    step.enclosing = enclosing;
    return steps.size() - 1;
  }

  /// `named` is the op whose mark identifies the step.
  unsigned add(Operation *op, Operation *named, unsigned part) {
    unsigned index = add(op);
    if (auto found = marks.find(named); found != marks.end()) {
      steps[index].mark = found->second;
      // A pass may replace an access by another kind of op, but not a loop.
      unsigned kind = part == kAccess ? 0 : unsigned(kindOf(named));
      steps[index].key = {found->second.id, kind * kParts + part, loop};
    }
    return index;
  }

  void addCaller(Operation *op, unsigned part) {
    Step &step = steps[add(op, op, part)];
    step.accesses = step.writes = true;
    if (kindOf(op) == OpKind::Func)
      step.key = {~uint64_t(0), part, 0};
  }

  void addFence(Operation *op, Fence fence) {
    if (fence != Fence::None)
      steps[add(op)].fence = fence;
  }

  void addAccess(Operation *op, Effect effect) {
    Step &step = steps[add(op, op, kAccess)];
    step.accesses = true;
    step.writes = effect == Effect::Writes;
    auto tensors = llvm::make_filter_range(op->getOperands(), isTensor);
    if (Operation *convert = bypassed.lookup(op))
      step.layout = layouts.ofSource(convert);
    else if (!tensors.empty() && step.mark.offsets)
      step.layout = layouts.of(*tensors.begin());
    step.scalar = tensors.empty() && isAccess(op);
    step.prefetches = !step.writes && llvm::any_of(op->getOperands(), isBuffer);
    bool isRepeated =
        step.layout ? step.layout->known && step.layout->linear.warpCopies() > 1
                    : step.scalar && integerOf(op->getParentOfType<ModuleOp>(),
                                               "ttg.num-warps") > 1;
    step.feedsAllWarps = !step.writes && isRepeated &&
                         op->getNumResults() == 1 &&
                         isUsedByAll(op->getResult(0), layouts);
  }

  void addOp(Operation *op) {
    addFence(op, barriers.before(op));
    Effect effect = globalEffectOf(op);
    OpKind kind = kindOf(op);
    // Not every thread runs these regions, so no barrier can go there.
    bool perElement =
        isa<ReduceOrScanOp>(op) || infoOf(op).cost == CostClass::Routine;
    if (perElement)
      for (Operation *inner : opsInOrder(op))
        effect = std::max(effect, globalEffectOf(inner));
    if (effect != Effect::None)
      addAccess(op, effect);
    if (op->getNumRegions() && !perElement)
      addStructured(op);
    addFence(op, barriers.after(op));
    if (kind == OpKind::Return && !isPublic(op->getParentOp()))
      addCaller(op, kAfter);
  }

  void addStructured(Operation *op) {
    OpKind kind = kindOf(op);
    bool isLoop = kind == OpKind::For || kind == OpKind::While;
    unsigned before = add(op, op, kBefore);
    unsigned outerStep = std::exchange(enclosing, before);
    uint64_t outerLoop = loop;
    if (isLoop)
      loop = steps[before].mark.id;
    depth += isLoop;

    SmallVector<unsigned, 2> ends;
    for (Region &region : op->getRegions()) {
      unsigned border = kFirstBorder + 2 * region.getRegionNumber();
      unsigned start = add(op, op, border);
      steps[start].from = {kind == OpKind::While && !ends.empty() ? ends.back()
                                                                  : before};
      addRegion(region, start);
      ends.push_back(add(op, op, border + 1));
    }
    if (isLoop) {
      steps[before + 1].from.push_back(ends.back());
      steps[before + 1].loopDepth = depth;
      ends.truncate(1);
    }
    if (kind == OpKind::For ? !runsAtLeastOnce(cast<ForOp>(op))
                            : kind == OpKind::Unknown)
      ends.push_back(before);

    depth -= isLoop;
    loop = outerLoop;
    enclosing = outerStep;
    unsigned after = add(op, op, kAfter);
    steps[after].from = ends;
    steps[before].last = after;
  }

  void addRegion(Region &region, unsigned entry) {
    if (region.hasOneBlock() && kindOf(region.getParentOp()) != OpKind::Func) {
      for (Operation &op : region.front())
        addOp(&op);
      return;
    }
    // A block is identified by the mark of its terminator.
    DenseMap<Block *, std::pair<unsigned, unsigned>> extents;
    bool cycles = repeats(region);
    depth += cycles;
    for (Block &block : region) {
      if (block.empty())
        continue;
      unsigned start = add(&block.front(), &block.back(), kFirstBorder);
      if (block.isEntryBlock())
        steps[start].from = {entry};
      unsigned outerStep = std::exchange(enclosing, start);
      for (Operation &op : block)
        addOp(&op);
      enclosing = outerStep;
      steps[start].last = add(&block.back(), &block.back(), kFirstBorder + 1);
      extents[&block] = {start, steps[start].last};
    }
    SmallVector<unsigned, 2> exits;
    for (Block &block : region) {
      if (block.empty())
        continue;
      unsigned end = extents[&block].second;
      if (block.hasNoSuccessors())
        exits.push_back(end);
      for (Block *next : block.getSuccessors()) {
        unsigned start = extents.lookup(next).first;
        steps[start].from.push_back(end);
        if (start < end)
          steps[start].loopDepth = depth;
      }
    }
    depth -= cycles;
    steps[add(region.getParentOp())].from = exits;
  }

  std::vector<Step> &steps;
  const Barriers &barriers;
  const Marks &marks;
  Layouts &layouts;
  const Bypasses &bypassed;
  unsigned enclosing = 0, depth = 0;
  /// The mark of the innermost loop.
  uint64_t loop = 0;
};

/// Projects stock's layout onto the smaller tile of a narrowed load. A thread
/// holds an element if it held any of that element's run.
const Layout *onTileOf(const Layout *ours, const Layout *stock,
                       Layouts &layouts) {
  if (!ours || !stock || ours->shape() == stock->shape())
    return stock;
  ArrayRef<int64_t> wide = stock->shape(), narrow = ours->shape();
  if (!stock->known || wide.size() != narrow.size() ||
      !llvm::equal(narrow, wide, std::less_equal()))
    return stock;
  LinearLayout linear = stock->linear;
  linear.shape = Shape(narrow);
  for (Basis &basis : llvm::concat<Basis>(linear.reg, linear.lane, linear.warp,
                                          linear.block)) {
    Basis index = std::exchange(basis, 0);
    for (unsigned dim = 0; dim < wide.size(); ++dim)
      basis |= index / strideOf(wide, dim) % wide[dim] /
               (wide[dim] / narrow[dim]) * strideOf(narrow, dim);
  }
  return layouts.encode(linear.withoutDuplicateRegisters());
}

using Key = decltype(Step::key);

DenseMap<Key, SmallVector<unsigned, 1>> stepsByKey(ArrayRef<Step> steps) {
  DenseMap<Key, SmallVector<unsigned, 1>> found;
  for (auto [index, step] : llvm::enumerate(steps))
    if (step.key != Key())
      found[step.key].push_back(index);
  return found;
}

/// How many steps of each kind of fence are written before each step.
class FenceCounts {
public:
  explicit FenceCounts(ArrayRef<Step> steps) : counts(1) {
    for (const Step &step : steps) {
      Counts next = counts.back();
      ++next[unsigned(step.fence)];
      counts.push_back(next);
    }
  }

  bool has(Fence fence, unsigned first, unsigned last) const {
    return counts[last][unsigned(fence)] != counts[first][unsigned(fence)];
  }

private:
  using Counts = std::array<unsigned, unsigned(Fence::Full) + 1>;
  std::vector<Counts> counts;
};

} // namespace

Trace::Trace(Operation *function, const Marks &marks, Layouts &layouts,
             const Target &target, function_ref<bool(Operation *)> vanishes,
             const Bypasses &bypassed)
    : barriers(function, layouts, target, vanishes) {
  Builder(*this, marks, layouts, bypassed).addFunction(function);
}

// Stock's barriers are required between two steps that both compilations have.
// The borders of regions are steps, so a barrier is required on exactly the
// paths on which stock has it.
void Trace::project(const Trace *reference, Layouts &layouts) {
  for (Step &step : steps)
    step.barrierRequired = !reference;
  if (!reference)
    return;
  auto own = stepsByKey(steps), theirs = stepsByKey(reference->steps);
  // The first and the last step of the reference that each of ours may be.
  std::vector<std::pair<unsigned, unsigned>> places(steps.size());
  for (auto &[key, indices] : own) {
    auto found = theirs.find(key);
    for (auto [nth, index] : llvm::enumerate(indices)) {
      if (found == theirs.end())
        break;
      ArrayRef<unsigned> counterparts = found->second;
      Step &step = steps[index];
      places[index] =
          counterparts.size() == indices.size()
              ? std::pair(counterparts[nth], counterparts[nth])
              : std::pair(counterparts.front(), counterparts.back());
      step.matched = true;
      // Stock may load in several layouts, and then any of them will do.
      const Step *counterpart = &reference->steps[places[index].first];
      auto layoutOf = [&](const Step &stock) {
        return onTileOf(step.layout, stock.layout, layouts);
      };
      for (unsigned other : counterparts.take_front(kMaxCopies))
        if (sameThreads(layoutOf(reference->steps[other]), step.layout))
          counterpart = &reference->steps[other];
      step.stockLayout = layoutOf(*counterpart);
    }
  }

  FenceCounts stock(reference->steps), ours(steps);
  bool alike = barriers.isLike(reference->barriers);
  auto stockHasBarrier = [&](unsigned previous, unsigned next) {
    unsigned first = std::min(places[previous].first, places[next].first);
    unsigned last = std::max(places[previous].second, places[next].second);
    auto has = [&](Fence fence) { return stock.has(fence, first, last); };
    // If both use the same buffers, Triton gives both the same barrier.
    return has(Fence::Full) || has(Fence::SharedOnly) ||
           (has(Fence::ForScratch) && !alike) ||
           (has(Fence::ForBuffers) &&
            !ours.has(Fence::ForBuffers, previous, next) &&
            !ours.has(Fence::ForScratch, previous, next));
  };
  unsigned previous = 0;
  for (unsigned next = 1; next < steps.size(); ++next) {
    Step &step = steps[next];
    if (!step.matched) {
      step.barrierRequired |= step.accesses;
      continue;
    }
    if (stockHasBarrier(std::exchange(previous, next), next)) {
      // A branch that only we have must not offer a path around the barrier.
      unsigned index = next;
      do {
        steps[index].barrierRequired = true;
        for (unsigned outer = steps[index].enclosing; !steps[outer].matched;
             outer = steps[outer].enclosing)
          steps[outer].barrierRequired =
              steps[steps[outer].last].barrierRequired = true;
      } while (!steps[--index].matched);
    }
  }
}

} // namespace triton_ext
