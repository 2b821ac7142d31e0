// A loop that walks along one axis, a tile at a time:
//
//   for start in range(lower, upper, WIDTH):
//     position = start + arange(0, WIDTH)
//
// An element's *position* is the sum of the induction variable and its lane in
// the tile. If all that a loop computes depends on those two only through their
// sum, tiles of any other width give each position the same values.
#pragma once

#include "IR/Views.h"

namespace triton_ext {

/// A value, with the dimension of it that lies along the loop's axis.
struct Along {
  static constexpr int kNone = -1;

  /// A dimension of size one is the same at every position, so it is none.
  Along(Value value, int dim)
      : value(value),
        dim(dim != kNone && shapeOf(value)[dim] > 1 ? dim : kNone) {}

  /// The same for an operand of the op that defines the value.
  Along operand(Value operand) const;
  std::pair<Value, int> key() const { return {value, dim}; }

  Value value;
  int dim;
};

/// How a conjunct of a mask varies along the axis.
enum class MaskKind {
  /// It is `position < upper`.
  Bound,
  /// It is the same at every position of a row.
  Row,
  Other,
};

class TiledLoop {
public:
  /// Nothing unless the loop steps by a constant power of two.
  static std::optional<TiledLoop> match(ForOp loop);

  /// Whether `tile` depends on the position alone, and is computed by ops that
  /// work at any width.
  bool followsPosition(Along tile);
  /// Whether it is the position plus something that no iteration changes.
  bool countsPositions(Along tile);
  /// Whether it is the same at every position.
  bool isInvariant(Along tile);
  /// The dimension of an access along which it follows the position.
  std::optional<int> axisOfAccess(AccessOp access);

  bool isBoundMask(Along mask);
  bool isBoundMaskAlongAnyDim(Value mask);
  /// Whether it is `start == lower`.
  bool isFirstIterationTest(Value value) const;
  /// Calls `visit` for each conjunct of `mask` that is not constantly true.
  void forEachConjunct(Along mask, function_ref<void(MaskKind)> visit);
  MaskKind kindOfConjunct(Along mask);
  bool hasConjunct(Along mask, MaskKind kind);

  bool contains(Value value) const {
    return loop->isAncestor(value.getParentBlock()->getParentOp());
  }

  ForOp loop;
  int64_t width;
  /// The distance from the lower bound to the upper one, if that is constant.
  std::optional<int64_t> length;
  /// Whether some value that was asked about scales the lane in 32 bits, and
  /// adds the tile's start in 64. A wider tile could overflow that.
  bool scalesLanes = false;

private:
  /// By how much a value changes if the induction variable grows by one and the
  /// lane shrinks by one: `steps` times `stride`, which is one if null.
  struct Drift {
    int64_t steps = 0;
    Value stride = {};
    bool varies = false;
  };

  TiledLoop(ForOp loop, int64_t width) : loop(loop), width(width) {}
  /// Nothing for a value that cannot be computed at another width.
  std::optional<Drift> driftOf(Along tile);
  std::optional<Drift> computeDrift(Along tile);
  std::optional<Drift> driftOfArithmetic(Along tile, ArrayRef<Drift> operands);

  DenseMap<std::pair<Value, int>, std::optional<Drift>> drifts;
};

/// `value` before any op that `repeatsElements`.
Value stripRepeats(Value value);
/// Whether `op` is a conjunction of booleans.
bool isConjunction(Operation *op);

} // namespace triton_ext
