#include "Graph/Tilings.h"

#include "llvm/ADT/Sequence.h"

namespace triton_ext {
namespace {

/// Hands out the threads of a block to the dimensions of a tensor.
class Tiling {
public:
  Tiling(const Layout *like, ArrayRef<unsigned> order, unsigned vector)
      : shape(like->shape()), lanes(1u << like->linear.lane.size()),
        warps(1u << like->linear.warp.size()) {
    enc.kind = Encoding::Blocked;
    enc.rank = shape.size();
    enc.order.assign(order.begin(), order.end());
    enc.block = like->encoding->block;
    enc.sizePerThread = enc.threadsPerWarp = enc.warpsPerCTA =
        Dims(enc.rank, 1);
    for (unsigned dim = 0; dim < enc.rank; ++dim)
      room.push_back(shape[dim] >>
                     countBases(like->linear.block, maskOf(shape, dim)));
    giveVector(order[0], vector);
  }

  void giveVector(unsigned dim, unsigned size) {
    give(enc.sizePerThread, dim, size, size);
  }

  void giveLanes(unsigned dim, unsigned most = ~0u) {
    give(enc.threadsPerWarp, dim, lanes, most);
  }
  void giveWarps(unsigned dim) { give(enc.warpsPerCTA, dim, warps, ~0u); }

  /// Where no lanes run along `dim`, each thread can hold contiguous elements,
  /// which lets a reduction's results be loaded and stored as vectors.
  void packIfLaneless(unsigned dim) {
    if (enc.threadsPerWarp[dim] == 1)
      giveVector(dim, room[dim]);
  }

  /// Threads that found no room replicate along `spareDim`.
  const Layout *finish(Layouts &layouts, unsigned spareDim) {
    enc.threadsPerWarp[spareDim] *= lanes;
    enc.warpsPerCTA[spareDim] *= warps;
    return layouts.create(enc, shape);
  }

  /// Fills the dimensions in order, as Triton's own coalescing does.
  const Layout *fill(Layouts &layouts) {
    for (unsigned dim : enc.order)
      giveLanes(dim);
    for (unsigned dim : enc.order)
      giveWarps(dim);
    return finish(layouts, enc.order.back());
  }

private:
  void give(Dims &counts, unsigned dim, unsigned &left, unsigned most) {
    unsigned count = std::min({left, most, room[dim]});
    counts[dim] *= count;
    room[dim] /= count;
    left /= count;
  }

  ArrayRef<int64_t> shape;
  unsigned lanes, warps;
  Encoding enc;
  Dims room;
};

} // namespace

const Layout *coalescedTiling(Kernel &kernel, Operation *access,
                              unsigned maxVector) {
  Value pointer = cast<AccessOp>(access).getPtr();
  const Layout *present = kernel.layouts.of(pointer);
  const LinearLayout &linear = present->linear;
  if (!linear.block.empty() && !present->is(Encoding::Blocked))
    return present;

  ArrayRef<int64_t> shape = present->shape();
  auto distance = [&](unsigned dim) -> uint64_t {
    uint64_t stride = shape[dim] == 1
                          ? 0
                          : kernel.addresses.stride(
                                pointer, llvm::Log2_32(strideOf(shape, dim)));
    return kernel.axes.of(pointer)[dim].contiguity > 1 ? 0
           : stride                                    ? stride
                                                       : UINT64_MAX;
  };
  Dims order =
      llvm::to_vector<4>(llvm::reverse(llvm::seq<unsigned>(shape.size())));
  llvm::stable_sort(
      order, [&](unsigned a, unsigned b) { return distance(a) < distance(b); });

  unsigned threadBits =
      linear.lane.size() + linear.warp.size() + linear.block.size();
  unsigned share = std::max((1u << indexBits(shape)) >> threadBits, 1u);
  unsigned vector =
      std::min({maxVector, share, kernel.axes.maxVector(access, order[0])});
  return Tiling(present, order, vector).fill(kernel.layouts);
}

const Layout *tilingByAddress(Kernel &kernel, Operation *access) {
  const Layout *coalesced = coalescedTiling(kernel, access, ~0u);
  if (!coalesced->is(Encoding::Blocked) || !coalesced->known)
    return nullptr;
  LinearLayout linear = coalesced->linear.withoutDuplicateRegisters();
  Value pointer = cast<AccessOp>(access).getPtr();
  auto strideAt = [&](Basis basis) {
    return kernel.addresses.stride(pointer, llvm::Log2_32(basis));
  };
  // The vector stays, and so do the bits that only repeat an address.
  unsigned fastest = coalesced->encoding->order[0];
  unsigned vector = std::min(linear.runAlong(fastest),
                             kernel.axes.maxVector(access, fastest));
  SmallVector<Basis *, 16> slots;
  for (MutableArrayRef<Basis> level :
       {MutableArrayRef<Basis>(linear.lane),
        MutableArrayRef<Basis>(linear.warp),
        MutableArrayRef<Basis>(linear.reg).drop_front(llvm::Log2_32(vector))})
    for (Basis &basis : level)
      if (basis && strideAt(basis))
        slots.push_back(&basis);
  Bases bases(llvm::make_pointee_range(slots));
  llvm::stable_sort(
      bases, [&](Basis a, Basis b) { return strideAt(a) < strideAt(b); });
  for (auto [slot, basis] : llvm::zip(slots, bases))
    *slot = basis;

  // Lanes that are further apart than a cache line share nothing.
  constexpr uint64_t kNearBytes = 128;
  auto nearLanes = [&](const LinearLayout &layout) {
    return llvm::count_if(layout.lane, [&](Basis basis) {
      return basis && strideAt(basis) < kNearBytes;
    });
  };
  return nearLanes(linear) > nearLanes(coalesced->linear)
             ? kernel.layouts.encode(linear)
             : nullptr;
}

const Layout *blockedTiling(Layouts &layouts, const Layout *like,
                            ArrayRef<unsigned> order,
                            const Dims &sizePerThread) {
  Tiling tiling(like, order, 1);
  for (unsigned dim : order)
    tiling.giveVector(dim, sizePerThread[dim]);
  return tiling.fill(layouts);
}

const Layout *vectorTiling(Layouts &layouts, const Layout *like, unsigned dim,
                           unsigned vector) {
  Dims order = {dim};
  for (unsigned other = like->shape().size(); other-- > 0;)
    if (other != dim)
      order.push_back(other);
  return Tiling(like, order, vector).fill(layouts);
}

const Layout *packedTiling(Layouts &layouts, const Layout *base, unsigned dim) {
  Encoding encoding = *base->encoding;
  encoding.sizePerThread[dim] =
      1u << countBases(base->linear.reg, maskOf(base->shape(), dim));
  return layouts.create(encoding, base->shape());
}

SmallVector<const Layout *>
reductionTilings(Layouts &layouts, const Layout *base, unsigned axis) {
  const Dims &order = base->encoding->order;
  const LinearLayout &linear = base->linear;
  unsigned vector = linear.runAlong(order[0]);
  unsigned lanes = 1u << linear.lane.size();
  Dims others = order;
  llvm::erase(others, axis);

  SmallVector<const Layout *> found;
  // Warps go to the other dimensions before most lanes do.
  auto add = [&](unsigned width, unsigned fastLanes, bool replicate) {
    Tiling tiling(base, order, width);
    tiling.giveLanes(order[0], fastLanes);
    for (unsigned dim : llvm::reverse(others))
      tiling.giveWarps(dim);
    for (unsigned dim : others)
      tiling.giveLanes(dim);
    tiling.giveLanes(axis);
    if (!replicate)
      tiling.giveWarps(axis);
    if (axis == order[0])
      for (unsigned dim : others)
        tiling.packIfLaneless(dim);
    const Layout *layout =
        tiling.finish(layouts, others.empty() ? axis : others.back());
    if (layout != base && !llvm::is_contained(found, layout))
      found.push_back(layout);
  };

  if (axis == order[0]) {
    for (unsigned fastLanes : {lanes, 8u, 2u})
      add(vector, fastLanes, false);
    // A short axis fits one warp, if the spare warps repeat its work.
    int64_t perLane = base->shape()[axis] / lanes;
    if (perLane <= 8)
      add(vector > 1 ? std::max<int64_t>(perLane, 1) : 1, lanes, true);
  } else {
    for (unsigned width : {vector, std::max(vector / 2, 1u), 1u})
      add(width, std::max(8 / width, 1u), false);
    add(vector, 8, false);
    // Rows too short to coalesce in every warp can still keep the axis in one.
    unsigned rowLanes = base->shape()[order[0]] >> linear.warp.size();
    if (rowLanes < 8)
      add(1, std::max(rowLanes, 1u), true);
  }
  return found;
}

} // namespace triton_ext
