#include "Layout/Encoding.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

namespace triton_ext {
namespace {

enum Level { Reg, Lane, Warp, LevelCount };

/// Grows a tile from the inside out, then fits it to a tensor.
class Tile {
public:
  explicit Tile(ArrayRef<int64_t> shape)
      : shape(shape), extent(shape.size(), 1) {}

  /// Makes the tile `count` times as long along `dim`, using bits of `level`.
  void spread(Level level, unsigned dim, uint64_t count) {
    for (; count > 1; count /= 2) {
      Point point(shape.size(), 0);
      point[dim] = extent[dim];
      bases[level].push_back(point);
      extent[dim] = std::min(extent[dim] * 2, kBeyondAnyTensor);
    }
  }

  void replicate(Level level, unsigned count) {
    for (; count > 1; count /= 2)
      bases[level].emplace_back(shape.size(), 0);
  }

  /// Spreads along each dimension in `order`, but replicates along `shared`.
  void spreadAll(Level level, ArrayRef<unsigned> counts,
                 ArrayRef<unsigned> order, int shared = -1) {
    for (unsigned dim : order) {
      if (int(dim) == shared)
        replicate(level, counts[dim]);
      else
        spread(level, dim, counts[dim]);
    }
  }

  void spreadTo(Level level, unsigned dim, uint64_t size) {
    spread(level, dim, size / extent[dim]);
  }

  /// Repeats the whole tile at the given multiples of itself.
  void repeat(ArrayRef<Dims> reg, ArrayRef<Dims> lane, ArrayRef<Dims> warp,
              int shared = -1) {
    Point unit = extent;
    ArrayRef<Dims> levels[] = {reg, lane, warp};
    for (auto [level, steps] : llvm::enumerate(levels))
      for (const Dims &step : steps) {
        Point point(shape.size(), 0);
        for (unsigned dim = 0; dim < shape.size(); ++dim) {
          if (int(dim) == shared || !step[dim])
            continue;
          point[dim] = step[dim] * unit[dim];
          extent[dim] =
              std::max(extent[dim], llvm::NextPowerOf2(step[dim]) * unit[dim]);
        }
        if (level != Reg || shared < 0 || flatten(point, extent))
          bases[level].push_back(point);
      }
  }

  /// Repeats the tile in registers, in `order`, until it covers one block's
  /// share of the tensor. Bases beyond the tensor become zero.
  LinearLayout fit(ArrayRef<unsigned> order, ArrayRef<Dims> cga,
                   int shared = -1) {
    Point whole(shape.begin(), shape.end()), share = whole;
    for (const Dims &step : cga)
      for (unsigned dim = 0; dim < shape.size(); ++dim)
        if (step[dim] && int(dim) != shared)
          share[dim] = std::max<uint64_t>(
              1,
              std::min(share[dim], whole[dim] / llvm::NextPowerOf2(step[dim])));
    for (unsigned dim : order)
      spreadTo(Reg, dim, share[dim]);

    LinearLayout layout;
    layout.shape.assign(shape.begin(), shape.end());
    Bases *levels[] = {&layout.reg, &layout.lane, &layout.warp};
    for (auto [flat, points] : llvm::zip(levels, bases))
      for (const Point &point : points)
        flat->push_back(flatten(point, share));
    for (const Dims &step : cga) {
      Point point(shape.size(), 0);
      for (unsigned dim = 0; dim < shape.size(); ++dim)
        point[dim] = int(dim) == shared ? 0 : step[dim] * share[dim];
      layout.block.push_back(flatten(point, whole));
    }
    return layout;
  }

private:
  using Point = SmallVector<uint64_t, 4>;
  static constexpr uint64_t kBeyondAnyTensor = uint64_t(1) << 32;

  Basis flatten(const Point &point, const Point &limit) const {
    Basis index = 0;
    for (unsigned dim = 0; dim < shape.size(); ++dim)
      index = index * shape[dim] + (point[dim] < limit[dim] ? point[dim] : 0);
    return index;
  }

  ArrayRef<int64_t> shape;
  Point extent;
  SmallVector<Point, 8> bases[LevelCount];
};

/// The last two dimensions of a matrix, fastest first, then the batch.
Dims matrixOrder(unsigned rank, unsigned fastest) {
  Dims order = {fastest, 2 * rank - 3 - fastest};
  if (rank == 3)
    order.push_back(0);
  return order;
}

LinearLayout blocked(const Encoding &enc, ArrayRef<int64_t> shape) {
  Tile tile(shape);
  tile.spreadAll(Reg, enc.sizePerThread, enc.order);
  tile.spreadAll(Lane, enc.threadsPerWarp, enc.order);
  tile.spreadAll(Warp, enc.warpsPerCTA, enc.order);
  return tile.fit(enc.order, enc.block);
}

LinearLayout linear(const Encoding &enc, ArrayRef<int64_t> shape) {
  // Block bases count elements here, so they can be treated as warp bases.
  SmallVector<Dims, 0> outer = enc.warp;
  outer.append(enc.block);
  Tile tile(shape);
  tile.repeat(enc.reg, enc.lane, outer);

  Dims order;
  auto visit = [&](unsigned dim) {
    if (!llvm::is_contained(order, dim))
      order.push_back(dim);
  };
  for (const Dims &step : enc.reg)
    for (unsigned dim = 0; dim < enc.rank; ++dim)
      if (step[dim])
        visit(dim);
  for (unsigned dim = enc.rank; dim-- > 0;)
    visit(dim);

  LinearLayout layout = tile.fit(order, {});
  layout.block.assign(layout.warp.begin() + enc.warp.size(), layout.warp.end());
  layout.warp.truncate(enc.warp.size());
  // Unlike the other families, it drops registers beyond the tensor.
  for (unsigned bit = enc.reg.size(); bit-- > 0;)
    if (!layout.reg[bit] && enc.reg[bit] != Dims(enc.rank, 0))
      layout.reg.erase(layout.reg.begin() + bit);
  return layout;
}

/// Where a matrix's dimensions are. `inner` is K for an operand.
struct Matrix {
  Matrix(unsigned rank, const Encoding *operand)
      : m(rank - 2), n(rank - 1),
        inner(operand && operand->operandIndex ? m : n), outer(m + n - inner),
        shared(operand ? int(inner) : -1), order(matrixOrder(rank, inner)) {}
  unsigned m, n, inner, outer;
  int shared;
  Dims order;
};

LinearLayout fmaOperand(const Encoding &enc, const Encoding *operand,
                        ArrayRef<int64_t> shape) {
  Matrix dims(enc.rank, operand);
  Dims perThread = enc.sizePerThread;
  perThread[dims.inner] = shape[dims.inner];
  Tile tile(shape);
  tile.spreadAll(Reg, perThread, enc.order);
  tile.spreadAll(Lane, enc.threadsPerWarp, enc.order, dims.shared);
  tile.spreadAll(Warp, enc.warpsPerCTA, enc.order, dims.shared);
  return tile.fit(enc.order, enc.block, dims.shared);
}

LinearLayout nvidiaMma(const Encoding &enc, const Encoding *operand,
                       ArrayRef<int64_t> shape) {
  Matrix dims(enc.rank, operand);
  bool hopper = enc.version == 3;
  unsigned rows = enc.instrShape[hopper ? 0 : dims.m];
  unsigned columns = enc.instrShape[hopper ? 1 : dims.n];
  unsigned run = operand ? operand->kWidth : 2;
  if (operand) {
    columns = run * (rows == 8 ? 4 : 8);
    rows = operand->operandIndex ? 8 : rows;
  }
  Tile tile(shape);
  tile.spread(Reg, dims.inner, run);
  tile.spread(Lane, dims.inner, 4);
  tile.spread(Lane, dims.outer, 8);
  tile.spreadTo(Reg, dims.outer, rows);
  tile.spreadTo(Reg, dims.inner, columns);
  tile.spreadAll(Warp, enc.warpsPerCTA,
                 matrixOrder(enc.rank, hopper ? dims.m : dims.n), dims.shared);
  return tile.fit(dims.order, enc.block, dims.shared);
}

/// AMD results: a warp's own tiles, then other warps', columns before rows.
void spreadAmdWarps(Tile &tile, const Encoding &enc, ArrayRef<int64_t> shape) {
  Matrix dims(enc.rank, nullptr);
  for (unsigned dim : dims.order) {
    tile.spread(Reg, dim, enc.tilesPerWarp[dim]);
    tile.spread(Warp, dim, enc.warpsPerCTA[dim]);
    if (dim == dims.n)
      tile.spreadTo(Reg, dim, shape[dim]);
  }
}

LinearLayout mfma(const Encoding &enc, const Encoding *operand,
                  ArrayRef<int64_t> shape) {
  constexpr unsigned kWave = 64;
  Matrix dims(enc.rank, operand);
  unsigned rows = enc.instrShape[0], columns = enc.instrShape[1];
  Tile tile(shape);
  if (operand) {
    unsigned across = operand->operandIndex ? columns : rows;
    tile.spread(Reg, dims.inner, operand->kWidth);
    tile.spread(Lane, dims.outer, across);
    tile.spread(Lane, dims.inner, kWave / across);
    if (across == kWave && rows * columns == 4 * kWave)
      tile.spread(Reg, dims.inner, 16);
    tile.spreadTo(Reg, dims.inner, shape[dims.inner]);
    tile.spread(Reg, dims.outer, enc.tilesPerWarp[dims.outer]);
    tile.spreadAll(Warp, enc.warpsPerCTA, matrixOrder(enc.rank, dims.n),
                   dims.shared);
  } else {
    unsigned along = enc.transposed ? dims.n : dims.m;
    unsigned across = enc.transposed ? rows : columns;
    unsigned run = enc.elementBits == 64 ? 1 : 4;
    tile.spread(Reg, along, run);
    tile.spread(Lane, dims.m + dims.n - along, across);
    tile.spread(Lane, along, kWave / across);
    tile.spread(Reg, along, rows * columns / (kWave * run));
    spreadAmdWarps(tile, enc, shape);
  }
  return tile.fit(dims.order, enc.block, dims.shared);
}

std::optional<LinearLayout> wmma(const Encoding &enc, const Encoding *operand,
                                 ArrayRef<int64_t> shape) {
  if (enc.instrShape[0] != 16 || enc.instrShape[1] != 16)
    return std::nullopt;
  Matrix dims(enc.rank, operand);
  // Triton 3.6 counts warps per dimension; later releases list their bases.
  bool countsWarps = !enc.warpsPerCTA.empty();
  Tile tile(shape);
  if (operand) {
    tile.spread(Reg, dims.inner, operand->kWidth);
    tile.spread(Lane, dims.outer, 16);
    if (enc.version == 1)
      tile.replicate(Lane, 2);
    else
      tile.spread(Lane, dims.inner, 2);
    tile.spread(Reg, dims.inner, enc.instrShape[2] / (2 * operand->kWidth));
    if (countsWarps) {
      if (enc.tilesPerWarp[dims.outer] > 1)
        tile.spreadTo(Reg, dims.inner, shape[dims.inner]);
      tile.spread(Reg, dims.outer, enc.tilesPerWarp[dims.outer]);
      tile.spreadAll(Warp, enc.warpsPerCTA, matrixOrder(enc.rank, dims.n),
                     dims.shared);
    }
  } else {
    unsigned along = enc.transposed ? dims.n : dims.m;
    tile.spread(Lane, dims.m + dims.n - along, 16);
    if (enc.version == 1)
      tile.spread(Lane, along, 2);
    tile.spread(Reg, along, 8);
    if (enc.version != 1)
      tile.spread(Lane, along, 2);
    if (countsWarps)
      spreadAmdWarps(tile, enc, shape);
  }
  tile.repeat(enc.reg, {}, enc.warp, dims.shared);
  return tile.fit(dims.order, enc.block, dims.shared);
}

} // namespace

std::optional<LinearLayout> linearize(const Encoding &encoding,
                                      ArrayRef<int64_t> shape) {
  if (encoding.rank != shape.size())
    return std::nullopt;
  const Encoding *operand =
      encoding.kind == Encoding::DotOperand ? &encoding : nullptr;
  const Encoding &enc = operand ? *encoding.parent : encoding;
  switch (enc.kind) {
  case Encoding::Blocked:
    return operand ? fmaOperand(enc, operand, shape) : blocked(enc, shape);
  case Encoding::NvidiaMma:
    return nvidiaMma(enc, operand, shape);
  case Encoding::Mfma:
    return mfma(enc, operand, shape);
  case Encoding::Wmma:
    return wmma(enc, operand, shape);
  case Encoding::Linear:
    if (!operand)
      return linear(enc, shape);
    break;
  case Encoding::Slice:
    if (!operand) {
      Shape parentShape(shape);
      parentShape.insert(parentShape.begin() + enc.slicedDim, 1);
      if (auto layout = linearize(*enc.parent, parentShape))
        return layout->withoutDuplicateRegisters().reshaped(shape);
    }
    break;
  case Encoding::DotOperand:
  case Encoding::Unknown:
    break;
  }
  return std::nullopt;
}

/// Reads counts and an order off `layout`, taking its first `innerRegisters`
/// bits as sizePerThread and charging replicating bits to `spareDim`.
static Encoding guessBlocked(const LinearLayout &layout,
                             unsigned innerRegisters, unsigned spareDim) {
  Encoding enc;
  enc.kind = Encoding::Blocked;
  enc.rank = layout.shape.size();
  enc.sizePerThread = enc.threadsPerWarp = enc.warpsPerCTA = Dims(enc.rank, 1);

  // Registers, lanes and warps share one dimension order, so each constrains
  // it.
  SmallVector<uint64_t, 4> earlier(enc.rank, 0);
  auto read = [&](ArrayRef<Basis> bases, Dims *counts) {
    uint64_t seen = 0;
    for (Basis basis : bases) {
      unsigned dim = basis ? dimOf(layout.shape, basis) : spareDim;
      earlier[dim] |= seen & ~(uint64_t(1) << dim);
      seen |= uint64_t(1) << dim;
      if (counts)
        (*counts)[dim] *= 2;
    }
  };
  read(ArrayRef(layout.reg).take_front(innerRegisters), &enc.sizePerThread);
  read(layout.lane, &enc.threadsPerWarp);
  read(layout.warp, &enc.warpsPerCTA);
  read(ArrayRef(layout.reg).drop_front(innerRegisters), nullptr);

  // The lowering vectorises along order[0], so the registers' dimension leads.
  Dims pending = llvm::to_vector<4>(llvm::reverse(llvm::seq(enc.rank)));
  llvm::stable_sort(pending, [&](unsigned a, unsigned b) {
    return std::pair(enc.sizePerThread[a] > 1, enc.threadsPerWarp[a] > 1) >
           std::pair(enc.sizePerThread[b] > 1, enc.threadsPerWarp[b] > 1);
  });
  for (uint64_t placed = 0; !pending.empty();) {
    auto next = llvm::find_if(
        pending, [&](unsigned dim) { return !(earlier[dim] & ~placed); });
    if (next == pending.end())
      next = pending.begin();
    placed |= uint64_t(1) << *next;
    enc.order.push_back(*next);
    pending.erase(next);
  }
  return enc;
}

std::optional<Encoding> asBlocked(const LinearLayout &layout) {
  if (!layout.block.empty())
    return std::nullopt;
  unsigned spares = layout.isReplicated() ? layout.shape.size() : 1;
  for (unsigned inner = layout.reg.size() + 1; inner-- > 0;)
    for (unsigned spare = 0; spare < spares; ++spare) {
      Encoding guess = guessBlocked(layout, inner, spare);
      if (blocked(guess, layout.shape) == layout)
        return guess;
    }
  return std::nullopt;
}

Encoding asLinear(const LinearLayout &layout) {
  Encoding enc;
  enc.kind = Encoding::Linear;
  enc.rank = layout.shape.size();
  auto coordinates = [&](ArrayRef<Basis> bases) {
    SmallVector<Dims, 0> points;
    for (Basis basis : bases) {
      Dims &point = points.emplace_back();
      for (unsigned dim = 0; dim < enc.rank; ++dim)
        point.push_back((basis & maskOf(layout.shape, dim)) /
                        strideOf(layout.shape, dim));
    }
    return points;
  };
  enc.reg = coordinates(layout.reg);
  enc.lane = coordinates(layout.lane);
  enc.warp = coordinates(layout.warp);
  enc.block = coordinates(layout.block);
  return enc;
}

} // namespace triton_ext
