// Writes out each reverse scan of finished code as the mirror image of the way
// in which Triton lowers a forward one, so that it needs no flips.
//
//  1. Each thread scans its *runs* of neighbours.
//  2. The lanes scan the totals of their runs, by shuffles.
//  3. Each warp adds the totals of the warps and repeats before it, in turn.
//  4. Each run adds the total of all before it.
//
// That is the tree that Triton gives the reverse scan in the same layout, so
// nothing need be known of the combiner. Only which products fuse with a sum
// can change.

#include "IR/ControlFlow.h"
#include "IR/DeadCode.h"
#include "IR/Stacking.h"
#include "IR/Tags.h"
#include "IR/TileBuilder.h"
#include "Lowering/Faults.h"
#include "Lowering/ReverseScans.h"
#include "Observable/Trees.h"
#include "mlir/IR/IRMapping.h"

namespace triton_ext {
namespace {

/// The new code has about twice this many copies of the combiner.
constexpr int64_t kMaxSteps = 256;

/// The factors of the axis in a blocked layout, from the slowest.
struct Factors {
  Factors(ScanOp scan, const Layout *layout) {
    auto along = [&](ArrayRef<Basis> level) {
      return int64_t(1) << countBases(level, scan.getAxisBits());
    };
    warps = along(layout->linear.warp);
    lanes = along(layout->linear.lane);
    run = std::min<int64_t>(layout->encoding->sizePerThread[scan.getAxis()],
                            along(layout->linear.reg));
    repeats = along(layout->linear.reg) / run;
  }

  int64_t repeats, warps, lanes, run;
};

bool mayMirror(const Target &target, ScanOp scan, const Layout *layout) {
  Region &combiner = scan.getCombineOp();
  auto worksOnTiles = [](Operation &op) {
    return kindOf(&op) == OpKind::Constant ||
           (kindOf(&op) == OpKind::Elementwise && op.getNumOperands() &&
            op.getNumResults() == 1 && !op.getNumRegions());
  };
  if (!layout->known || !lowersCorrectly(target, scan, layout) ||
      !layout->linear.block.empty() || !combiner.hasOneBlock() ||
      !llvm::all_of(llvm::drop_end(combiner.front()), worksOnTiles) ||
      llvm::any_of(scan->getOperandTypes(), holdsPointers))
    return false;
  Factors axis(scan, layout);
  return axis.repeats * (axis.warps + axis.run) <= kMaxSteps;
}

/// Whether `value` is a product, and something else sees that or what it
/// becomes on the way.
bool isSharedProduct(Value value) {
  Operation *product = productBehind(value);
  while (product && value.hasOneUse() && value.getDefiningOp() != product)
    value = value.getDefiningOp()->getOperand(0);
  return product && !value.hasOneUse();
}

/// Whether a float sum takes `value`, through any views and unary ops.
bool feedsSum(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isFloatSum(user) ||
           (user->getNumOperands() == 1 && !user->getNumRegions() &&
            llvm::any_of(user->getResults(), feedsSum));
  });
}

/// One tile for each of a scan's operands.
using Tuple = SmallVector<Value, 2>;

template <typename Function> Tuple each(ValueRange tuple, Function function) {
  return llvm::map_to_vector<2>(tuple, function);
}

/// A *slice* has one element along the axis for each thread. Its dimensions are
/// those before the axis, the warps, the lanes, and those after the axis. Lists
/// of slices are in the order in which they are combined.
class Mirror {
public:
  Mirror(ScanOp scan, Layouts &layouts)
      : scan(scan), layouts(layouts), layout(layouts.of(scan.getSrc())),
        axis(scan, layout), builder(layouts, scan, withoutTags(scan->getLoc())),
        outer(1 << indexBits(layout->shape().take_front(scan.getAxis()))),
        inner(strideOf(layout->shape(), scan.getAxis())) {}

  /// `isAlone` says that the kernel has no other reverse scan.
  void rewrite(bool isAlone) {
    std::vector<Tuple> slices =
        toSlices(each(scan->getOperands(), [&](Value in) {
          // Triton's flips keep a product from fusing with the scan's sums,
          // which shows if its rounded value is used too
          // (Observable/Rounding.h).
          bool mayFuse = isAlone ? isSharedProduct(in) : !!productBehind(in);
          Value tile = builder.reshape(
              mayFuse ? shuffleInPlace(in) : in,
              {outer, axis.repeats, axis.warps * axis.lanes, axis.run, inner});
          return builder.reshape(
              builder.transpose(tile, {0, 2, 4, 1, 3}),
              {outer, axis.warps, axis.lanes, inner, axis.repeats * axis.run});
        }));
    for (size_t i = 0; i < slices.size(); ++i)
      if (i % axis.run)
        slices[i] = combine(slices[i - 1], slices[i]);
    addEarlierRuns(slices);

    for (auto [result, stacked, yielded] :
         llvm::zip(scan->getResults(), fromSlices(slices),
                   scan.getCombineOp().front().back().getOperands())) {
      bool mayFuse = productBehind(yielded) && feedsSum(result);
      Value tile = builder.reshape(
          mayFuse ? shuffleInPlace(stacked) : stacked,
          {outer, axis.warps * axis.lanes, inner, axis.repeats, axis.run});
      tile = builder.transpose(tile, {0, 3, 1, 4, 2});
      result.replaceAllUsesWith(
          builder.convert(builder.reshape(tile, layout->shape()), layout));
    }
  }

private:
  static constexpr unsigned kWarpDim = 1, kLaneDim = 2;

  void addEarlierRuns(MutableArrayRef<Tuple> slices) {
    std::vector<Tuple> totals;
    for (size_t last = axis.run - 1; last < slices.size(); last += axis.run)
      totals.push_back(slices[last]);
    Tuple inWarp = fromSlices(totals);
    for (int64_t distance = 1; distance < axis.lanes; distance *= 2)
      inWarp = select(isBelow(inWarp, kLaneDim, axis.lanes - distance),
                      combine(fromLaterLane(inWarp, distance), inWarp), inWarp);
    totals = toSlices(inWarp);
    std::vector<Tuple> carries = carriesOf(inWarp, totals.front());

    Value followsWarp = isBelow(slices.front(), kWarpDim, axis.warps - 1),
          followsLane = isBelow(slices.front(), kLaneDim, axis.lanes - 1);
    for (auto [repeat, total, carry] : llvm::enumerate(totals, carries)) {
      MutableArrayRef<Tuple> run = slices.slice(repeat * axis.run, axis.run);
      // Nothing comes before the first warp's first repeat.
      Value hasCarry = repeat ? Value() : followsWarp;
      run.back() = carry.empty()
                       ? total
                       : select(hasCarry, combine(carry, total), total);
      if (axis.run == 1 || (carry.empty() && axis.lanes == 1))
        continue;
      Tuple start = axis.lanes == 1 ? carry : fromLaterLane(run.back(), 1);
      if (!carry.empty())
        start = select(followsLane, start, carry);
      Value hasStart =
          repeat ? Value()
                 : builder.apply("arith.ori", followsWarp, followsLane);
      for (Tuple &own : run.drop_back())
        own = select(hasStart, combine(start, own), own);
    }
  }

  /// For each repeat, the total of all that comes before a thread's warp, as a
  /// slice `like` that one. It is empty where no warp has any.
  std::vector<Tuple> carriesOf(const Tuple &inWarp, const Tuple &like) {
    std::vector<Tuple> carries(axis.repeats);
    if (axis.repeats * axis.warps == 1)
      return carries;
    Tuple before;
    for (auto [step, total] : llvm::enumerate(toSlices(each(
             inWarp, [&](Value tile) { return totalsOfAllWarps(tile); })))) {
      Tuple &carry = carries[step / axis.warps];
      int64_t warp = axis.warps - 1 - step % axis.warps;
      carry = carry.empty()
                  ? before
                  : select(isBelow(like, kWarpDim, warp + 1), before, carry);
      Tuple own = each(total, [&](Value tile) {
        return builder.broadcast(tile, layouts.of(like.front()));
      });
      before = before.empty() ? own : combine(before, own);
    }
    return carries;
  }

  /// Gives each thread the first lane of every warp along the axis. The last
  /// dimension then has the warps within each repeat.
  Value totalsOfAllWarps(Value tile) {
    Shape shape(shapeOf(tile));
    shape[kLaneDim] = 1;
    if (axis.lanes > 1) {
      const Layout *first = layouts.get(layouts.of(tile)->encoding, shape);
      Type indices = builder.typeIn(coordinates(tile, kLaneDim), first);
      tile = builder.gather(tile, builder.integers(indices, 0), kLaneDim);
    }
    tile = builder.reshape(builder.transpose(tile, {0, 2, 3, 4, 1}),
                           {outer, 1, 1, inner, axis.repeats * axis.warps});
    LinearLayout linear = layouts.of(tile)->linear;
    for (Basis &basis : linear.warp)
      if (basis && basis < axis.warps)
        linear.reg.push_back(std::exchange(basis, 0));
    return builder.convert(tile, layouts.encode(linear));
  }

  Tuple fromLaterLane(const Tuple &tuple, int64_t distance) {
    return each(tuple, [&](Value tile) {
      Value lane = coordinates(tile, kLaneDim);
      Type type = lane.getType();
      lane =
          builder.apply("arith.addi", lane, builder.integers(type, distance));
      lane = builder.apply("arith.andi", lane,
                           builder.integers(type, axis.lanes - 1));
      return builder.gather(tile, lane, kLaneDim);
    });
  }

  /// A gather along a dimension of one, which LLVM cannot see through.
  Value shuffleInPlace(Value tile) {
    Value column = builder.reshape(tile, {1 << indexBits(shapeOf(tile)), 1});
    return builder.reshape(builder.gather(column, coordinates(column, 1), 1),
                           shapeOf(tile));
  }

  /// Takes tiles apart along their last dimension, from its end.
  std::vector<Tuple> toSlices(const Tuple &tuple) {
    std::vector<Tuple> slices(shapeOf(tuple.front()).back());
    for (Value tile : tuple)
      for (auto [slice, part] :
           llvm::zip(llvm::reverse(slices), unstack(builder, tile)))
        slice.push_back(part);
    return slices;
  }

  Tuple fromSlices(ArrayRef<Tuple> slices) {
    Tuple tuple;
    for (size_t i = 0; i < scan->getNumOperands(); ++i)
      tuple.push_back(stack(builder, llvm::map_to_vector(llvm::reverse(slices),
                                                         [&](const Tuple &own) {
                                                           return own[i];
                                                         })));
    return tuple;
  }

  /// Each element's index along `dim`, in the layout of `tile`.
  Value coordinates(Value tile, unsigned dim) {
    const Layout *own = layouts.of(tile);
    Value &index = knownCoordinates[{own, dim}];
    if (index)
      return index;
    ArrayRef<int64_t> shape = own->shape();
    int64_t size = int64_t(1) << indexBits(shape);
    auto type = RankedTensorType::get(
        size, IntegerType::get(tile.getContext(), 32),
        layouts.attribute(
            layouts.encode(own->linear.reshaped(size))->encoding));
    index = builder.range(type, 0, 1);
    index = builder.apply(
        "arith.shrui", index,
        builder.integers(type, llvm::Log2_32(strideOf(shape, dim))));
    index = builder.apply("arith.andi", index,
                          builder.integers(type, shape[dim] - 1));
    return index = builder.convert(builder.reshape(index, shape), own);
  }

  Value isBelow(const Tuple &like, unsigned dim, int64_t bound) {
    return builder.isBelow(coordinates(like.front(), dim), bound);
  }

  /// A null condition is true.
  Tuple select(Value condition, const Tuple &a, const Tuple &b) {
    if (!condition)
      return a;
    Tuple chosen;
    for (auto [x, y] : llvm::zip(a, b)) {
      const Layout *common = layouts.of(condition);
      chosen.push_back(builder.create(
          "arith.select",
          {condition, builder.convert(x, common), builder.convert(y, common)},
          builder.typeIn(x, common)));
    }
    return chosen;
  }

  Tuple combine(const Tuple &earlier, const Tuple &later) {
    const Layout *common = layouts.of(later.front());
    Block &body = scan.getCombineOp().front();
    IRMapping tiles;
    for (auto [argument, tile] : llvm::zip(
             body.getArguments(), llvm::concat<const Value>(earlier, later)))
      tiles.map(argument, builder.convert(tile, common));
    auto tilesOf = [&](Operation &op) {
      return each(op.getOperands(), [&](Value scalar) {
        if (Value tile = tiles.lookupOrNull(scalar))
          return tile;
        Type type = builder.typeIn(scalar, common);
        Attribute constant = constantAttrOf(scalar);
        return constant ? builder.constant(type, constant)
                        : builder.splat(scalar, type);
      });
    };
    for (Operation &op : llvm::drop_end(body))
      if (kindOf(&op) != OpKind::Constant)
        tiles.map(op.getResult(0),
                  builder.copy(&op, tilesOf(op),
                               builder.typeIn(op.getResult(0), common)));
    return tilesOf(body.back());
  }

  ScanOp scan;
  Layouts &layouts;
  const Layout *layout;
  Factors axis;
  TileBuilder builder;
  int64_t outer, inner;
  DenseMap<std::pair<const Layout *, unsigned>, Value> knownCoordinates;
};

} // namespace

llvm::json::Value mirrorScans(ModuleOp module) {
  Layouts layouts(module.getContext());
  Target target = Target::of(module);
  auto scans = llvm::filter_to_vector(opsOfType<ScanOp>(module), isReverseScan);
  unsigned count = 0;
  for (ScanOp scan : scans)
    if (mayMirror(target, scan, layouts.of(scan.getSrc()))) {
      Mirror(scan, layouts).rewrite(scans.size() == 1);
      ++count;
    }
  if (count)
    eraseDeadCode(module);
  return count;
}

} // namespace triton_ext
