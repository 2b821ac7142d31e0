// Computes every n-th element of a tile without the others, by rematerializing
// its arithmetic on smaller tiles.
#pragma once

#include "IR/Layouts.h"
#include "llvm/ADT/SetVector.h"

#include <map>

namespace triton_ext {

/// The elements of `value` whose indices are multiples of `steps`.
struct Sample {
  Value value;
  Shape steps;

  Shape shape() const;
  bool operator<(const Sample &other) const;
};

class Sampler {
public:
  explicit Sampler(Layouts &layouts) : layouts(layouts) {}

  /// Lets a load be recreated for the elements at `steps`, in `layout`, if its
  /// operands can be sampled. No other sample of it can be taken.
  bool allowLoad(Operation *load, const Shape &steps, const Layout *layout);

  bool canTake(const Sample &sample) const;
  /// The result has the encoding of the whole.
  Value take(const Sample &sample);
  /// Adds results to the loops that now carry samples. Call it last.
  void finish();

private:
  /// What `sample` is computed from; nothing if it takes the whole tile.
  std::optional<SmallVector<Sample>> partsOf(const Sample &sample) const;
  Value takeCarried(const Sample &sample, ArrayRef<Sample> parts);
  Value takeResult(const Sample &sample, ArrayRef<Sample> parts);

  Layouts &layouts;
  DenseMap<Operation *, std::pair<Shape, const Layout *>> loads;
  std::map<Sample, Value> taken;
  SetVector<Operation *> loops;
};

} // namespace triton_ext
