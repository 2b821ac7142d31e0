// Combines our lifetimes with Triton's offsets, and reports which buffer has
// which bytes when, the peak, and any overlap of live buffers.

#include "Buffers/Liveness.h"
#include "IR/Allocation.h"
#include "IR/Json.h"
#include "Target/Target.h"

namespace triton_ext {
namespace {

namespace json = llvm::json;

/// `tcgen05.alloc` writes a 32-bit address.
constexpr uint64_t kAddressBytes = 4;
constexpr uint64_t kTensorColumns = 512;

/// A range of memory, and the steps during which it is live.
struct Allocation {
  StringRef kind;
  Operation *op;
  Space space;
  uint64_t offset;
  Extent extent;
  unsigned firstRow;
  BitVector live;

  uint64_t end() const { return offset + extent.size; }
  /// In bytes of shared memory, or rows times columns of tensor memory.
  uint64_t area() const { return extent.size * std::max(extent.rows, 1u); }
  bool sharesBytesWith(const Allocation &other) const {
    return space == other.space && offset < other.end() &&
           other.offset < end() &&
           (space == Space::Shared ||
            (firstRow < other.firstRow + other.extent.rows &&
             other.firstRow < firstRow + extent.rows));
  }
};

class FunctionMap {
public:
  FunctionMap(Operation *function, const ControlFlow &flow,
              function_ref<Extent(Operation *)> extentOf)
      : function(function),
        liveness(function, flow, Liveness::Predicates::OffUnlessAwaited),
        steps(liveness.steps) {
    function->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (std::optional<Place> place = placeOf(op)) {
        auto [kind, live] = lifeOf(op);
        for (uint64_t offset : place->offsets)
          allocations.push_back({kind, op, place->space, offset, extentOf(op),
                                 place->firstRow, live});
      }
    });
  }

  /// The slot is written before the function's first op.
  void addAddressSlot(uint64_t offset, bool readAtExit) {
    BitVector live(steps.size(), readAtExit);
    allocations.push_back({"tensor-memory address",
                           function,
                           Space::Shared,
                           offset,
                           {kAddressBytes},
                           0,
                           live.set(0)});
  }

  uint64_t total(Space space) const {
    uint64_t end = 0;
    for (const Allocation &allocation : allocations)
      if (allocation.space == space)
        end = std::max(end, allocation.end());
    return end;
  }

  /// The most that is live at one step. No allocation can be smaller.
  uint64_t peak(Space space) const {
    std::vector<uint64_t> load(steps.size());
    for (const Allocation &allocation : allocations)
      if (allocation.space == space)
        for (unsigned step : allocation.live.set_bits())
          load[step] += allocation.area();
    return peakIn(function, load);
  }

  json::Object report() const {
    json::Array buffers, overlaps;
    for (auto [id, allocation] : llvm::enumerate(allocations)) {
      BitVector exposed = steps.withConcurrent(allocation.live);
      json::Array reuses;
      for (auto [otherId, other] : llvm::enumerate(allocations)) {
        if (otherId == id || !allocation.sharesBytesWith(other))
          continue;
        reuses.push_back(otherId);
        if (id < otherId && exposed.anyCommon(other.live)) {
          unsigned step = (BitVector(exposed) &= other.live).find_first();
          overlaps.push_back(json::Object{{"buffers", json::Array{id, otherId}},
                                          {"step", step},
                                          {"at", toJson(steps.opAt(step))}});
        }
      }
      json::Object entry = describe(allocation);
      entry["id"] = id;
      entry["shares_bytes_with"] = std::move(reuses);
      buffers.push_back(std::move(entry));
    }
    return json::Object{{"name", toJson(symbolOf(function))},
                        {"steps", steps.size()},
                        {"buffers", std::move(buffers)},
                        {"overlaps", std::move(overlaps)}};
  }

private:
  std::pair<StringRef, BitVector> lifeOf(Operation *op) {
    BitVector whole = steps.between(op, op);
    if (roleOf(op) == Role::Allocate) {
      const Buffer &buffer = *llvm::find_if(
          liveness.aliases.buffers(),
          [&](const Buffer &candidate) { return candidate.alloc == op; });
      return {buffer.hasUser(Role::InitBarrier) ? "mbarrier" : "buffer",
              liveness.of(buffer)};
    }
    // The warps start only after the address slot has been read, and they read
    // their captures before they do anything else.
    if (op == function)
      return {"warp dispatch", whole.reset(0)};
    if (isFork(op))
      return {"captures", whole.reset().set(steps.first(op))};
    return {kindOf(op) == OpKind::Call ? "call" : "scratch", whole};
  }

  uint64_t peakIn(Operation *op, ArrayRef<uint64_t> load) const {
    uint64_t most = std::max(load[steps.first(op)], load[steps.last(op)]);
    // Regions that run side by side may each be at their own peak, on top of
    // what stays live until they join.
    uint64_t held = load[steps.last(op)], together = held;
    for (Region &region : op->getRegions()) {
      uint64_t inRegion = 0;
      for (Operation &inner : region.getOps())
        inRegion = std::max(inRegion, peakIn(&inner, load));
      most = std::max(most, inRegion);
      together += inRegion - std::min(inRegion, held);
    }
    return runsConcurrently(op) ? std::max(most, together) : most;
  }

  json::Object describe(const Allocation &allocation) const {
    json::Object entry = toJson(allocation.op);
    entry["kind"] = allocation.kind;
    entry["space"] = allocation.space == Space::Shared ? "shared" : "tensor";
    entry["offset"] = allocation.offset;
    entry["size"] = allocation.extent.size;
    if (allocation.space == Space::Tensor)
      entry["rows"] = json::Array{allocation.firstRow,
                                  allocation.firstRow + allocation.extent.rows};
    if (roleOf(allocation.op) == Role::Allocate)
      entry["contents"] = toJson(contentsOf(allocation.op->getResult(0)));

    json::Array intervals;
    const BitVector &live = allocation.live;
    for (int begin = live.find_first(); begin >= 0;) {
      int end = live.find_next_unset(begin);
      intervals.push_back(
          json::Array{begin, (end < 0 ? int(live.size()) : end) - 1});
      begin = end < 0 ? end : live.find_next(end);
    }
    entry["live"] = std::move(intervals);
    entry["last_needed_by"] = toJson(steps.opAt(live.find_last()));
    return entry;
  }

  Operation *function;
  Liveness liveness;
  const Steps &steps;
  std::vector<Allocation> allocations;
};

struct MapMemoryPass : ModulePass<MapMemoryPass> {
  ListOption<uint64_t> sizes{*this, "sizes",
                             llvm::cl::desc("As read-probes reports them")};
  ListOption<unsigned> rows{*this, "rows",
                            llvm::cl::desc("As read-probes reports them")};
  Option<uint64_t> slotOffset{
      *this, "slot-offset",
      llvm::cl::desc("Where tcgen05.alloc writes its address, if it is used")};
  Option<bool> slotReadAtExit{
      *this, "slot-read-at-exit",
      llvm::cl::desc("That address is read again to free the memory")};

  DenseMap<Operation *, Extent> probedExtents(ModuleOp module) {
    std::vector<Operation *> ops = opsToProbe(module);
    auto inTensorMemory = [](Operation *op) {
      return placeOf(op)->space == Space::Tensor;
    };
    size_t tensors = llvm::count_if(ops, inTensorMemory);
    if (sizes.size() != ops.size() || rows.size() != tensors)
      refuse("map-memory needs " + Twine(ops.size()) + " sizes and " +
             Twine(tensors) + " rows for this module");
    DenseMap<Operation *, Extent> extents;
    auto nextRows = rows.begin();
    for (auto [op, size] : llvm::zip(ops, sizes))
      extents[op] = {size, inTensorMemory(op) ? *nextRows++ : 0};
    return extents;
  }

  void transform(ModuleOp module) {
    std::optional<uint64_t> shared = allocatedTotal(module, Space::Shared);
    if (!shared)
      refuse("map-memory needs a module that Triton has allocated");
    DenseMap<Operation *, Extent> extents = probedExtents(module);
    ControlFlow flow(module);

    Operation *kernel = nullptr;
    for (Operation &op : *module.getBody())
      if (kindOf(&op) == OpKind::Func && isPublic(&op))
        kernel = &op;
    if (!kernel)
      refuse("the module holds no kernel");

    // A call takes as much as its callee does in all.
    json::Array callees;
    std::function<Extent(Operation *)> extentOf = [&](Operation *op) -> Extent {
      if (kindOf(op) == OpKind::Func)
        return {dispatchBytes(op)};
      if (kindOf(op) != OpKind::Call)
        return extents.at(op);
      Operation *callee = findFunction(module, calleeOf(op));
      if (callee && extents.try_emplace(callee).second) {
        FunctionMap map(callee, flow, extentOf);
        extents[callee] = {map.total(Space::Shared)};
        callees.push_back(map.report());
      }
      return extents.lookup(callee);
    };
    FunctionMap map(kernel, flow, extentOf);
    if (slotOffset.hasValue())
      map.addAddressSlot(slotOffset, slotReadAtExit);

    callees.insert(callees.begin(), map.report());
    findings() = json::Object{
        {"shared", json::Object{{"total", map.total(Space::Shared)},
                                {"allocated", *shared},
                                {"lower_bound", map.peak(Space::Shared)},
                                {"limit", Target::of(module).sharedLimit}}},
        {"tensor",
         json::Object{
             {"total", map.total(Space::Tensor)},
             {"allocated", allocatedTotal(module, Space::Tensor).value_or(0)},
             {"lower_bound",
              llvm::divideCeil(map.peak(Space::Tensor), kTensorRows)},
             {"limit", kTensorColumns}}},
        {"functions", std::move(callees)}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createMapMemoryPass() {
  return std::make_unique<MapMemoryPass>();
}

} // namespace triton_ext
