// Tiles the dots that no matrix unit takes.
//
// A thread that holds m by n results reads m rows of one operand and n columns
// of the other from shared memory. Triton lays a warp along one row, so m and n
// are far apart. This looks for the tiling whose reads take the least time. It
// changes layouts only, and each sum keeps its reduction order.

#include "Analysis/Frequencies.h"
#include "IR/ControlFlow.h"
#include "IR/TileBuilder.h"
#include "Lowering/Banks.h"
#include "llvm/ADT/MapVector.h"

namespace triton_ext {
namespace {

/// A new tiling may cost a convert elsewhere, so it must save this share.
constexpr double kClearGain = 0.1;
/// What a warp should cover of a row, for its stores to fill a cache line.
constexpr unsigned kLineBytes = 128;

/// How an operand will lie in shared memory: unswizzled, as it was loaded.
struct Staging {
  unsigned fastestDim, elementBytes;
};

Staging stagingOf(Value operand, Layouts &layouts) {
  Dims dims = llvm::to_vector<4>(llvm::seq<unsigned>(shapeOf(operand).size()));
  unsigned bytes = elementBytes(operand.getType());
  while (Operation *op = operand.getDefiningOp()) {
    OpKind kind = kindOf(op);
    if (op->getNumOperands() != 1 ||
        (kind != OpKind::Convert && kind != OpKind::Elementwise &&
         kind != OpKind::Trans))
      break;
    if (kind == OpKind::Trans)
      dims = untranspose(op, dims);
    operand = op->getOperand(0);
    bytes = std::min(bytes, elementBytes(operand.getType()));
  }
  const Layout *source = layouts.of(operand);
  return {
      dims[source->known ? source->linear.contiguousDim() : dims.size() - 1],
      bytes};
}

/// One thread's reads of shared memory, weighted by how often they run.
struct Reads {
  double instructions = 0;
  /// Cycles of the banks, each of which delivers one word to each lane.
  double cycles = 0;
  /// The cycles if all lanes of a warp were served at once, as on some GPUs.
  double mixedCycles = 0;

  double time() const { return instructions + cycles; }
};

class Tiler {
public:
  explicit Tiler(ModuleOp module)
      : layouts(module.getContext()), shared(Target::of(module).shared) {}

  bool takes(Operation *op) {
    if (!isUnscaledDot(op))
      return false;
    const Layout *layout = layouts.ofResult(op);
    return layout->is(Encoding::Blocked) && layout->known &&
           layout->linear.block.empty() && layout->shape().size() <= 3 &&
           layout->encoding->order[0] + 1 == layout->shape().size() &&
           layouts.ofSource(op)->is(Encoding::DotOperand) &&
           layouts.of(op->getOperand(1))->is(Encoding::DotOperand);
  }

  /// Takes dots of one shape and layout, which may pass results to one another
  /// and so must keep sharing a layout. Returns whether it changed them.
  bool tile(ArrayRef<Operation *> dots) {
    const Layout *present = layouts.ofResult(dots[0]), *best = nullptr;
    Reads before = readsOf(dots, present), least;
    for (const Layout *tiling :
         tilings(present, elementBytes(dots[0]->getResult(0).getType()))) {
      Reads reads = readsOf(dots, tiling);
      if (reads.instructions > before.instructions ||
          reads.cycles > before.cycles ||
          reads.time() > (1 - kClearGain) * before.time())
        continue;
      if (!best || std::pair(reads.time(), reads.mixedCycles) <
                       std::pair(least.time(), least.mixedCycles)) {
        best = tiling;
        least = reads;
      }
    }
    if (best)
      for (Operation *dot : dots)
        retile(dot, best);
    return best;
  }

  Layouts layouts;

private:
  /// The tilings that do not replicate, and whose vectors and rows are no
  /// narrower than now. Those with the fewest warps along a row come first,
  /// which suits a reduce.
  SmallVector<const Layout *> tilings(const Layout *present, unsigned bytes) {
    const Encoding &old = *present->encoding;
    ArrayRef<int64_t> shape = present->shape();
    unsigned n = shape.size() - 1, m = n - 1;
    unsigned lanes = old.threadsPerWarp[m] * old.threadsPerWarp[n],
             warps = old.warpsPerCTA[m] * old.warpsPerCTA[n];
    unsigned vector = old.sizePerThread[n];
    unsigned row = std::min<int64_t>(
        {vector * old.threadsPerWarp[n], shape[n], kLineBytes / bytes});
    SmallVector<const Layout *> found;
    for (unsigned warpsN = 1; warpsN <= warps; warpsN *= 2)
      for (unsigned lanesN = lanes; lanesN * vector >= row && lanesN;
           lanesN /= 2)
        for (unsigned rows = 1; rows <= SharedMemory::kVectorBytes; rows *= 2) {
          Encoding tiling = old;
          tiling.sizePerThread[m] = rows;
          tiling.threadsPerWarp[m] = lanes / lanesN;
          tiling.threadsPerWarp[n] = lanesN;
          tiling.warpsPerCTA[m] = warps / warpsN;
          tiling.warpsPerCTA[n] = warpsN;
          if (rows * (lanes / lanesN) * (warps / warpsN) <= shape[m] &&
              vector * lanesN * warpsN <= shape[n])
            found.push_back(layouts.create(tiling, shape));
        }
    return found;
  }

  const Layout *operandIn(const Layout *tiling, Operation *dot,
                          unsigned index) {
    return layouts.operand(tiling->encoding, index,
                           shapeOf(dot->getOperand(index)));
  }

  Reads readsOf(ArrayRef<Operation *> dots, const Layout *tiling) {
    Reads reads;
    for (Operation *dot : dots)
      for (unsigned index : {0, 1})
        addReads(operandIn(tiling, dot, index)->linear,
                 stagingOf(dot->getOperand(index), layouts),
                 frequencies.of(dot->getBlock()), reads);
    return reads;
  }

  void addReads(LinearLayout layout, Staging staging, double frequency,
                Reads &reads) const {
    double elements = layout.elementsPerThread();
    // Triton vectorises over contiguous elements in any registers.
    Bases together;
    for (Basis next = strideOf(layout.shape, staging.fastestDim);
         (next & maskOf(layout.shape, staging.fastestDim)) &&
         llvm::is_contained(layout.reg, next) &&
         (staging.elementBytes << together.size()) < shared.kVectorBytes;
         next *= 2)
      together.push_back(next);
    layout.reg = together;
    unsigned vector = 1 << together.size();
    auto conflicts = [&](unsigned count) {
      return bankConflicts(layout, staging.elementBytes, count,
                           {.fastestDim = staging.fastestDim}, shared);
    };
    double instructions = frequency * elements / vector;
    reads.instructions += instructions;
    reads.cycles +=
        instructions * conflicts(vector) *
        llvm::divideCeil(vector * staging.elementBytes, shared.kBankBytes);
    reads.mixedCycles += instructions * conflicts(1);
  }

  void retile(Operation *dot, const Layout *tiling) {
    TileBuilder before(layouts, dot, dot->getLoc());
    for (OpOperand &operand : dot->getOpOperands()) {
      unsigned index = operand.getOperandNumber();
      operand.set(before.convert(
          operand.get(), index < 2 ? operandIn(tiling, dot, index) : tiling));
    }
    Value result = dot->getResult(0);
    const Layout *present = layouts.of(result);
    result.setType(layouts.retype(result.getType(), tiling));
    Value restored = TileBuilder(layouts, dot->getNextNode(), dot->getLoc())
                         .convert(result, present);
    result.replaceAllUsesExcept(restored, restored.getDefiningOp());
  }

  SharedMemory shared;
  Frequencies frequencies;
};

} // namespace

llvm::json::Value tileFmaDots(ModuleOp module) {
  Tiler tiler(module);
  llvm::MapVector<const Layout *, SmallVector<Operation *>> alike;
  for (Operation *op : opsInOrder(module))
    if (tiler.takes(op))
      alike[tiler.layouts.ofResult(op)].push_back(op);
  size_t tiled = 0;
  for (const auto &[layout, dots] : alike)
    tiled += tiler.tile(dots) ? dots.size() : 0;
  return tiled;
}

} // namespace triton_ext
