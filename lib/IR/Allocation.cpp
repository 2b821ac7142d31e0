#include "IR/Allocation.h"

#include "IR/ControlFlow.h"
#include "mlir/IR/IRMapping.h"

#include <numeric>

namespace triton_ext {
namespace {

constexpr StringLiteral kOffset = "allocation.offset",
                        kColumn = "tensor_memory_col_offset",
                        kRow = "tensor_memory_row_offset";
/// Two half-height allocations may share columns, so only a third copy is
/// sure to start at new ones.
constexpr unsigned kTensorCopies = 3;
/// What follows a warp_specialize's captures is aligned to four bytes.
/// Repeating the captures four times keeps that from rounding their size.
constexpr unsigned kCaptureCopies = 4;

ArrayRef<int32_t> partitionWarps(Operation *fork) {
  auto warps = dyn_cast_or_null<DenseI32ArrayAttr>(
      attributeOf(fork, "partitionNumWarps"));
  return warps ? warps.asArrayRef() : ArrayRef<int32_t>();
}

/// The number of warps that run `op`, if it is not the module's.
std::optional<int32_t> ownWarps(Operation *op) {
  for (; Operation *parent = op->getParentOp(); op = parent) {
    unsigned region = op->getParentRegion()->getRegionNumber();
    if (runsConcurrently(parent) && !isFork(parent) &&
        region < partitionWarps(parent->getParentOp()).size())
      return partitionWarps(parent->getParentOp())[region];
    if (kindOf(parent) == OpKind::Func)
      return integerOf(parent, "ttg.num-warps");
  }
  return std::nullopt;
}

class ProbeBuilder {
public:
  ProbeBuilder(ModuleOp probes, Operation *op, unsigned number)
      : builder(OpBuilder::atBlockEnd(probes.getBody())),
        nowhere(builder.getUnknownLoc()) {
    OperationState state(nowhere, "tt.func");
    body = &state.addRegion()->emplaceBlock();
    Operation *function = builder.create(state);
    builder.setInsertionPointToEnd(body);

    if (placeOf(op)->space == Space::Tensor) {
      for (unsigned i = 0; i < kTensorCopies; ++i)
        addCopy(op);
    } else {
      addMarker();
      isFork(op) ? addFork(op) : addCopy(op);
    }
    // The one op that takes any operands, in every context.
    create("builtin.unrealized_conversion_cast", alive, builder.getI32Type());
    create("tt.return", {}, {});

    function->setAttr("sym_name",
                      builder.getStringAttr("probe" + Twine(number)));
    function->setAttr("sym_visibility", builder.getStringAttr("private"));
    function->setAttr("function_type", TypeAttr::get(builder.getFunctionType(
                                           body->getArgumentTypes(), {})));
    if (std::optional<int32_t> warps = ownWarps(op))
      function->setAttr("ttg.num-warps", builder.getI32IntegerAttr(*warps));
  }

private:
  Operation *create(StringRef name, ValueRange operands, TypeRange results) {
    return builder.create(nowhere, builder.getStringAttr(name), operands,
                          results);
  }

  /// One unaligned byte. Triton places the largest buffer first.
  void addMarker() {
    Attribute one = builder.getI32IntegerAttr(1);
    auto module =
        builder.getBlock()->getParentOp()->getParentOfType<ModuleOp>();
    Operation *marker = create("ttg.local_alloc", {}, byteType(module));
    marker->setAttr("alignment", one);
    alive.push_back(marker->getResult(0));
  }

  Type byteType(ModuleOp module) {
    // Each block of a cluster has a copy.
    uint64_t blocks = integerOf(module, "ttg.num-ctas").value_or(1);
    std::string cluster;
    for (; blocks > 1; blocks /= 2)
      cluster += cluster.empty() ? "[0]" : ", [0]";
    if (!cluster.empty())
      cluster = ", CGALayout = [" + cluster + "]";
    return OpaqueType::get(builder.getStringAttr("ttg"),
                           "memdesc<1xi8, #ttg.swizzled_shared<{vec = 1, "
                           "perPhase = 1, maxPhase = "
                           "1, order = [0]" +
                               cluster + "}>, #ttg.shared_memory, mutable>");
  }

  void addCopy(Operation *op) {
    IRMapping outside;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (!op->isAncestor(operand.getParentRegion()->getParentOp()) &&
            !outside.contains(operand))
          outside.map(operand, body->addArgument(operand.getType(), nowhere));
    });
    Operation *copy = builder.clone(*op, outside);
    for (StringRef name : {kOffset, kColumn, kRow})
      copy->removeDiscardableAttr(name);
    llvm::append_range(alive, copy->getResults());
  }

  /// An empty warp_specialize with the same captures.
  void addFork(Operation *fork) {
    Operation *holder = &fork->getRegion(1).front().front();
    bool outerCaptures = fork->getNumOperands();
    SmallVector<Value> captures;
    for (Type type : (outerCaptures ? fork : holder)->getOperandTypes())
      captures.append(kCaptureCopies, body->addArgument(type, nowhere));

    OpBuilder::InsertionGuard guard(builder);
    auto hollow = [&](Operation *op, bool takesCaptures) {
      return builder.insert(Operation::create(
          nowhere, op->getName(), {},
          takesCaptures ? ValueRange(captures) : ValueRange(), NamedAttrList(),
          op->getPropertiesStorage(), {}, op->getNumRegions()));
    };
    Operation *outer = hollow(fork, outerCaptures);
    builder.createBlock(&outer->getRegion(0));
    create("ttg.warp_yield", {}, {});
    builder.createBlock(&outer->getRegion(1));
    for (Region &partition : hollow(holder, !outerCaptures)->getRegions()) {
      Block *block = builder.createBlock(&partition);
      for (Value capture : captures)
        block->addArgument(capture.getType(), nowhere);
      create("ttg.warp_return", {}, {});
    }
  }

  OpBuilder builder;
  Location nowhere;
  Block *body;
  SmallVector<Value> alive;
};

Extent readTensorProbe(ArrayRef<Place> copies) {
  bool isHalf = copies[1].offsets.front() == copies[0].offsets.front();
  return {copies[1 + isHalf].offsets.front() - copies[0].offsets.front(),
          kTensorRows >> isHalf};
}

} // namespace

std::optional<Place> placeOf(Operation *op) {
  if (std::optional<int64_t> column = integerOf(op, kColumn))
    return Place{Space::Tensor,
                 {uint64_t(*column)},
                 integerOf(op, kRow).value_or(0) ? kTensorRows / 2 : 0};
  Place place{Space::Shared, {}};
  if (std::optional<int64_t> offset = integerOf(op, kOffset))
    place.offsets.push_back(*offset);
  else if (auto pieces = dyn_cast_or_null<ArrayAttr>(attributeOf(op, kOffset)))
    for (Attribute piece : pieces)
      if (auto offset = dyn_cast<IntegerAttr>(piece))
        place.offsets.push_back(offset.getValue().getLimitedValue());
  return place.offsets.empty() ? std::nullopt : std::optional(place);
}

std::optional<uint64_t> allocatedTotal(ModuleOp module, Space space) {
  return integerOf(module, space == Space::Shared ? "ttg.shared"
                                                  : "ttg.tensor_memory_size");
}

uint64_t dispatchBytes(Operation *function) {
  uint64_t most = 0;
  function->walk([&](Operation *op) {
    if (ArrayRef<int32_t> warps = partitionWarps(op); isFork(op))
      most = std::max<uint64_t>(most, std::reduce(warps.begin(), warps.end()));
  });
  return most;
}

/// At most, each warp passes on a partial result for every row.
static uint64_t partialBytes(ReduceOrScanOp reduce, ModuleOp module) {
  uint64_t bytes = 0;
  for (Value operand : reduce->getOperands())
    bytes += tensorBytes(operand) / shapeOf(operand)[reduce.getAxis()];
  return bytes * integerOf(module, "ttg.num-warps").value_or(4);
}

static uint64_t scratchBound(Operation *op, ModuleOp module) {
  uint64_t operands = 0;
  for (Value operand : llvm::make_filter_range(op->getOperands(), isTensor))
    operands += tensorBytes(operand);
  if (kindOf(op) == OpKind::Reduce)
    return std::min(operands, partialBytes(cast<ReduceOrScanOp>(op), module));
  if (kindOf(op) == OpKind::Histogram)
    return tensorBytes(op->getResult(0));
  using enum OpKind;
  return changesLayout(op) ||
                 llvm::is_contained({Scan, Gather, Atomic}, kindOf(op))
             ? operands
             : 0;
}

uint64_t sharedBytesBound(ModuleOp module) {
  std::vector<Operation *> ops = opsInOrder(module);
  // The partitions of a warp_specialize run at once, each with its own scratch.
  bool isConcurrent = llvm::any_of(ops, isFork);
  uint64_t buffers = 0, scratch = 0;
  for (Operation *op : ops) {
    if (roleOf(op) == Role::Allocate && op->getNumResults())
      buffers += nominalBytes(op->getResult(0));
    uint64_t own = scratchBound(op, module);
    scratch = isConcurrent ? scratch + own : std::max(scratch, own);
  }
  return (buffers + scratch) * 5 / 4;
}

std::vector<Operation *> opsToProbe(ModuleOp module) {
  std::vector<Operation *> ops = opsInOrder(module);
  llvm::erase_if(ops, [](Operation *op) {
    return kindOf(op) == OpKind::Func || kindOf(op) == OpKind::Call ||
           !placeOf(op);
  });
  return ops;
}

OwningOpRef<ModuleOp> createProbes(ModuleOp module) {
  OwningOpRef<ModuleOp> probes = module.cloneWithoutRegions();
  probes->getBodyRegion().emplaceBlock();
  for (auto [number, op] : llvm::enumerate(opsToProbe(module))) {
    if (isFork(op) && (op->getNumRegions() != 2 || op->getRegion(1).empty()))
      refuse(op, "has no partitions");
    ProbeBuilder(*probes, op, number);
  }
  return probes;
}

Extent readProbe(Operation *probe) {
  SmallVector<Place> places;
  bool forks = false;
  for (Region &body : probe->getRegions())
    for (Operation &op : body.getOps())
      if (std::optional<Place> place = placeOf(&op)) {
        places.push_back(*place);
        forks |= isFork(&op);
      }
  if (places.size() == kTensorCopies && places[0].space == Space::Tensor)
    return readTensorProbe(places);
  if (places.size() != 2)
    refuse(probe, "is not a probe that Triton has allocated");

  const Place &marker = places[0], &subject = places[1];
  uint64_t start = subject.offsets.front();
  // Only another single byte lets the marker go first.
  if (marker.offsets.front() < start)
    return {1};
  uint64_t end = marker.offsets.front();
  if (std::optional<Place> dispatch = placeOf(probe))
    if (dispatch->offsets.front() > start)
      end = std::min(end, dispatch->offsets.front());
  return {(end - start) / (forks ? kCaptureCopies : 1)};
}

} // namespace triton_ext
