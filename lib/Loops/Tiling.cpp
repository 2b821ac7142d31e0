#include "Loops/Tiling.h"

#include "Analysis/AxisInfo.h"
#include "Target/GlobalMemory.h"

namespace triton_ext {
namespace {

/// Shorter runs of a row waste what DRAM fetches in one burst.
constexpr int64_t kMinRunBytes = 64;

// A chunk is what a thread takes in one iteration.
/// With 512 resident threads, this keeps 32 KiB in flight on a multiprocessor.
constexpr int64_t kChunkBytes = 64;
/// With its addresses and state, this many fit the 32 to 40 registers that
/// leave a multiprocessor full.
constexpr int64_t kChunkElements = 16;
/// A state's own update costs as much as a few elements.
constexpr int64_t kMinElementsPerState = 4;
/// These bound the size of the code.
constexpr int64_t kMaxUnroll = 8, kMaxTiles = 32;

/// With fewer in each thread, crossing threads costs more than the elements.
constexpr int64_t kStreamedElements = 64;
/// The registers for a kept row that a thread should have, and that it may.
constexpr int64_t kKeptRegisters = 40, kMaxKeptRegisters = 64;
/// With as many again for its other work, a block that keeps these leaves room
/// for eight resident blocks, or for two.
constexpr int64_t kFewKeptInBlock = 4096, kMaxKeptInBlock = 16384;
/// The sizes of block that we choose from.
constexpr int64_t kMinThreads = 128, kMaxThreads = 512;
/// Blocks shrink only while the grid still has these, about half of what a
/// large GPU holds.
constexpr int64_t kThreadsInGrid = 1 << 17;

int64_t floorToPowerOfTwo(int64_t number) {
  return llvm::bit_floor(uint64_t(std::max<int64_t>(number, 1)));
}

int64_t rowsOf(Value tile, int axis) {
  return cast<ShapedType>(tile.getType()).getNumElements() /
         shapeOf(tile)[axis];
}

/// What the accesses of the largest tiles have in common.
struct Streams {
  int64_t rows = 1;
  /// The elements that one instruction can move, along a row or across rows.
  int64_t along = 0, across = 0;
  int64_t elementBytes = kVectorBytes;
  /// What the loop with the most loads reads at one position of one row.
  int64_t loadedBytes = 1;
};

Streams findStreams(ModuleOp module, MutableArrayRef<RowLoop> loops) {
  ControlFlow flow(module);
  Signs signs(module, flow);
  AxisInfo proved(module, flow, signs);
  Streams streams;
  for (RowLoop &loop : loops) {
    for (RowAccess access : loop.accesses)
      streams.rows =
          std::max(streams.rows, rowsOf(access.op.getPtr(), access.axis));
    for (const Chain &chain : loop.chains)
      streams.rows = std::max(streams.rows, rowsOf(chain.input, chain.axis));
  }
  // An access without vectors does not narrow those of the others.
  auto narrow = [](int64_t &common, int64_t vector) {
    common = common > 1 && vector > 1 ? std::min(common, vector)
                                      : std::max(common, vector);
  };
  for (RowLoop &loop : loops) {
    int64_t loaded = 0;
    for (auto [op, axis] : loop.accesses) {
      Value pointer = op.getPtr();
      if (rowsOf(pointer, axis) < streams.rows)
        continue;
      int64_t bytes = pointeeBytes(pointer.getType());
      loaded += isa<LoadOp>(*op) * bytes;
      streams.elementBytes = std::min(streams.elementBytes, bytes);
      // Whole tiles lose the bound on their positions, and its short runs.
      bool isUnmasked =
          !op.getMask() ||
          !loop.tiled.hasConjunct({op.getMask(), axis}, MaskKind::Other);
      for (auto [dim, facts] : llvm::enumerate(proved.of(pointer))) {
        bool isAlong = int(dim) == axis;
        if (facts.contiguity > 1)
          narrow(isAlong ? streams.along : streams.across,
                 isAlong && isUnmasked
                     ? std::clamp<int64_t>(
                           std::min(facts.divisibility, kVectorBytes) / bytes,
                           1, facts.contiguity)
                     : proved.maxVector(op, dim));
      }
    }
    streams.loadedBytes = std::max(streams.loadedBytes, loaded);
  }
  return streams;
}

/// What a block's kept values take.
struct Footprint {
  int64_t registers = 0, bytes = 0;
};

Footprint footprintOf(const Rereads &rereads, int64_t length) {
  llvm::SmallDenseSet<Operation *> sources;
  Footprint footprint;
  for (auto [op, axis] : llvm::make_second_range(rereads))
    if (sources.insert(op).second) {
      int64_t elements = length * rowsOf(op.getPtr(), axis),
              bytes = pointeeBytes(op.getPtr().getType());
      // Narrow elements are widened for their first use, and then stay so.
      footprint.registers += elements * llvm::divideCeil(bytes, 4);
      footprint.bytes += elements * bytes;
    }
  return footprint;
}

/// A block that keeps its row loads, computes and stores in turn. The more
/// blocks are resident, the better those overlap.
Home homeFor(Footprint row, const Streams &streams, int64_t threads,
             int64_t sharedBytes) {
  // Without vectors, the unit that serves shared memory is busy with loads.
  bool hasVectors = std::max(streams.along, streams.across) > 1;
  bool fitsRegisters =
      row.registers <= std::min(kMaxKeptRegisters * threads, kMaxKeptInBlock);
  if (fitsRegisters && (row.registers <= kFewKeptInBlock || !hasVectors ||
                        row.bytes > sharedBytes / 2))
    return Home::Registers;
  return row.bytes <= sharedBytes ? Home::Shared : Home::Global;
}

int64_t threadsToKeep(Footprint row, Home home, int64_t sharedBytes) {
  if (home == Home::Registers)
    return llvm::PowerOf2Ceil(llvm::divideCeil(row.registers, kKeptRegisters));
  // Six of the smaller blocks fill a multiprocessor as well as three large.
  return row.bytes <= sharedBytes / 3 ? kMaxThreads / 2 : kMaxThreads;
}

/// The widest tile that ends where it must.
int64_t widthLimit(ArrayRef<RowLoop> loops) {
  const TiledLoop &first = loops.front().tiled;
  if (!first.length || llvm::any_of(loops, [](const RowLoop &row) {
        return row.tiled.scalesLanes;
      }))
    return first.width;
  // No thread may be left empty where no lane was: Welford's merge multiplies
  // the square of a huge mean by that zero weight.
  if (llvm::all_of(loops, std::mem_fn(&RowLoop::isGuarded)))
    return floorToPowerOfTwo(*first.length);
  return int64_t(1) << llvm::countr_zero(
             llvm::alignTo(*first.length, first.width));
}

/// Welford's merge is less accurate the more its means differ. So each thread
/// must still sample the whole row, or what a mask leaves of it.
int64_t widthForWelford(MutableArrayRef<RowLoop> loops, int64_t limit) {
  constexpr int64_t kMinSamples = 4;
  for (RowLoop &loop : loops)
    for (const Chain &chain : loop.chains) {
      TiledLoop &old = loop.tiled;
      bool isMasked = llvm::any_of(chain.masks, [&](Along mask) {
        return old.hasConjunct(mask, MaskKind::Other);
      });
      int64_t sampled = isMasked ? 0 : old.length.value_or(0) / kMinSamples;
      if (chain.kind == Chain::Kind::Welford)
        limit =
            std::min(limit, std::max(old.width, floorToPowerOfTwo(sampled)));
    }
  return limit;
}

void shapeTile(Tiling &tiling, const Streams &streams, int64_t blockThreads,
               int64_t limit) {
  tiling.vector = std::max<int64_t>(streams.along, 1);
  if (streams.across)
    tiling.threads =
        std::max<int64_t>(blockThreads * streams.across / streams.rows, 1);
  else
    tiling.threads = std::max(
        blockThreads / streams.rows,
        std::clamp<int64_t>(kMinRunBytes / streams.elementBytes / tiling.vector,
                            1, blockThreads));
  while (tiling.width() > limit)
    (tiling.vector > 1 ? tiling.vector : tiling.threads) /= 2;
}

int64_t unrollFor(const Tiling &tiling, const Streams &streams,
                  int64_t blockThreads, const TiledLoop &old) {
  int64_t perThread =
      std::max<int64_t>(streams.rows * tiling.width() / blockThreads, 1);
  int64_t wanted = floorToPowerOfTwo(
      std::min({kChunkBytes / (perThread * streams.loadedBytes),
                kChunkElements / perThread, kMaxUnroll}));
  // A state must not add up many more terms in a row than it did, or its error
  // would grow. Where the length is unknown, a chunk is whole old tiles.
  int64_t needed = old.width / tiling.width() / (old.length ? 2 : 1);
  int64_t run = perThread * kMinElementsPerState / tiling.vector;
  bool hasRoom =
      run <= 2 * kChunkElements && run * streams.loadedBytes <= 2 * kChunkBytes;
  return std::max(
      {wanted, needed, hasRoom ? kMinElementsPerState / tiling.vector : 1});
}

} // namespace

std::optional<Tiling> chooseTiling(ModuleOp module,
                                   MutableArrayRef<RowLoop> loops,
                                   const Rereads &rereads,
                                   TilingOptions options) {
  Streams streams = findStreams(module, loops);
  if (streams.along && streams.across)
    return std::nullopt;
  const TiledLoop &first = loops.front().tiled;
  int64_t given = options.warps * options.lanes, threads = given;
  int64_t elements = streams.rows * first.length.value_or(0);
  bool choosesWarps = options.choosesWarps && first.length;
  int64_t fewest = given;
  while (fewest > kMinThreads && options.blocks * fewest / 2 >= kThreadsInGrid)
    fewest /= 2;

  int64_t widest = widthForWelford(loops, widthLimit(loops));
  Tiling tiling;
  if (first.length && !rereads.empty() && options.mayKeepRow) {
    Footprint row = footprintOf(rereads, *first.length);
    Home home = homeFor(row, streams, choosesWarps ? kMaxThreads : given,
                        options.sharedBytes);
    if (choosesWarps)
      threads = std::clamp(threadsToKeep(row, home, options.sharedBytes),
                           std::min(fewest, kMaxThreads), kMaxThreads);
    shapeTile(tiling, streams, threads, widest);
    if (*first.length <= kMaxTiles * tiling.width())
      tiling.home = home;
  }
  if (!tiling.keepsRow()) {
    int64_t wanted = floorToPowerOfTwo(elements / kStreamedElements);
    // Registers and waits go by the block, so smaller ones fill a
    // multiprocessor better. But more rows at once would push each other out of
    // L2 before a second reading.
    if (rereads.empty())
      wanted = std::min(wanted, kMaxThreads / 2);
    threads = choosesWarps ? std::clamp(wanted, fewest, given) : given;
    shapeTile(tiling, streams, threads, widest);
  }
  tiling.warps = threads / options.lanes;
  for (const RowLoop &loop : loops)
    for (const Chain &chain : loop.chains)
      tiling.peelsFirstChunk |= chain.kind == Chain::Kind::Welford;

  tiling.unroll = unrollFor(tiling, streams, threads, first);
  if (tiling.unroll > kMaxTiles)
    return std::nullopt;
  return tiling;
}

} // namespace triton_ext
