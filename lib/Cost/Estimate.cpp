// Predicts the time of finished code, so that stock's and ours can be compared.

#include "Analysis/Reordering.h"
#include "Cost/Prices.h"
#include "Cost/Stalls.h"
#include "Cost/Work.h"
#include "Fetch/WaitingLoop.h"
#include "IR/Allocation.h"
#include "IR/Ops.h"
#include "Lowering/Faults.h"

namespace triton_ext {
namespace {

namespace json = llvm::json;

bool mayUpcastWrongly(Kernel &kernel, Operation *op) {
  if (kindOf(op) != OpKind::Upcast)
    return false;
  const Layout *in = kernel.layouts.of(op->getOperand(0)),
               *out = kernel.layouts.of(op->getResult(0));
  return !in->known || !out->known ||
         !upcastsCorrectly(op, in->linear, out->linear,
                           kernel.axes.varyingBits(op->getOperands().back()));
}

bool isPossiblyMiscompiled(Kernel &kernel) {
  return separatesKeysFromPayloads(kernel.module, kernel.layouts) ||
         llvm::any_of(opsInOrder(kernel.module), [&](Operation *op) {
           return isPossiblyMiscompiled(kernel.target, op, kernel.layouts) ||
                  mayUpcastWrongly(kernel, op);
         });
}

/// Whether stock's code has something that we would do again with its faults
/// fixed. Only OptimizeThreadLocality leaves a reshape that is marked
/// efficient.
bool needsFixes(Kernel &kernel) {
  return llvm::any_of(opsInOrder(kernel.module), [&](Operation *op) {
    const Layout *in =
        op->getNumOperands() ? kernel.layouts.of(op->getOperand(0)) : nullptr;
    return (kindOf(op) == OpKind::Reshape && hasEfficientLayout(op)) ||
           (in && in->known && !lowersCorrectly(kernel.target, op, in));
  });
}

/// `compulsoryBytes` are a block's, if a launch tells them. The code alone does
/// not show masks of run-time sizes, nor what blocks have in common.
ResourceUsage resourceUsageOf(const Graph &graph, double compulsoryBytes) {
  Kernel &kernel = graph.kernel;
  Work work(graph);
  auto layoutOf = [&](Value value) { return kernel.layouts.of(value); };
  Usage usage = loadStalls(kernel, work.frequencies, work.misses, layoutOf);
  double fetchedBytes = 0;
  for (Operation *op : opsInOrder(kernel.module)) {
    Usage own = work.inCurrentLayouts(op);
    usage += own;
    fetchedBytes += op->hasAttr(kFetchAttribute) * own.bytes;
  }
  if (double assumed = work.misses.compulsoryBytes();
      compulsoryBytes && assumed >= 1) {
    usage.bytes *= compulsoryBytes / assumed;
    fetchedBytes *= compulsoryBytes / assumed;
  }
  Registers registers(graph, work.frequencies, layoutOf);
  ResourceUsage resources{usage, registers.peak(), registers.spillFrequency()};
  resources.fetchedBytes = fetchedBytes;
  return resources;
}

/// The bytes that a block copies asynchronously into shared memory.
double pipelinedBytes(ModuleOp module) {
  Frequencies frequencies;
  double bytes = 0;
  for (Operation *op : opsInOrder(module))
    if (AddressOperands address = addressOperandsOf(op);
        address && infoOf(op).global == Effect::Reads &&
        infoOf(op).queue != Queue::None)
      bytes +=
          frequencies.of(op->getBlock()) *
          std::ldexp(address.elementBytes, indexBits(shapeOf(address.tensor)));
  return bytes;
}

json::Object toJson(Time time) {
  return json::Object{{"cycles", time.cycles}, {"bound", time.bound}};
}

json::Object toJson(const Usage &usage) {
  return json::Object{{"instructions", usage.instructions},
                      {"half_rate", usage.halfRate},
                      {"specials", usage.specials},
                      {"products", usage.products},
                      {"wavefronts", usage.wavefronts},
                      {"requests", usage.requests},
                      {"sectors", usage.sectors},
                      {"atomics", usage.atomics},
                      {"bytes", usage.bytes},
                      {"accesses", usage.accesses},
                      {"barriers", usage.barriers},
                      {"waits", usage.waits}};
}

/// Only Triton's allocation can tell the shared memory, so this has the time
/// for each amount of it that lets one more block be resident.
json::Array fullGpuByShared(const Machine &machine,
                            const ResourceUsage &resources) {
  json::Array times;
  double most = machine.blocksByRegisters(resources);
  for (unsigned blocks = 1; blocks < most + 1; ++blocks) {
    double resident = std::min<double>(blocks, most);
    json::Object time = toJson(machine.fullGpu(resources, resident));
    time["blocks"] = resident;
    time["shared_limit"] = machine.sharedPerBlock(blocks);
    times.push_back(std::move(time));
  }
  return times;
}

struct EstimateCostPass : ModulePass<EstimateCostPass> {
  Option<unsigned> registers{
      *this, "registers",
      llvm::cl::desc("The assembler's count for a thread, if it is known")};
  Option<unsigned> spills{*this, "spills",
                          llvm::cl::desc("The registers that it spilled")};
  Option<unsigned> iterations{
      *this, "iterations",
      llvm::cl::desc("The trip count of loops whose bounds are not constant")};
  Option<unsigned> moreInstructions{
      *this, "more-instructions",
      llvm::cl::desc("Scalar ones that each warp issues beside the code's")};
  Option<uint64_t> compulsoryBytes{
      *this, "compulsory-bytes",
      llvm::cl::desc("What a block must move, if it is known")};

  void transform(ModuleOp module) {
    if (spills && !registers)
      refuse("estimate-cost takes spills only together with registers");
    OwningOpRef<ModuleOp> copy;
    if (iterations) {
      module = *(copy = module.clone());
      for (ForOp loop : opsOfType<ForOp>(module))
        if (!constantOf(loop.getLowerBound()) ||
            !constantOf(loop.getUpperBound()))
          expectTripCount(loop, iterations);
    }
    Kernel kernel(module, {}, {});
    Graph graph(kernel);
    Machine machine(kernel.target);
    ResourceUsage resources = resourceUsageOf(graph, compulsoryBytes);
    resources.usage.instructions += moreInstructions;
    resources.usage.halfRate += moreInstructions;
    if (registers) {
      resources.registers = registers;
      resources.realSpills = spills.getValue();
    }
    findings() =
        json::Object{{"gpu", kernel.target.gpu->name},
                     {"multiprocessors", kernel.target.gpu->multiprocessors},
                     {"usage", toJson(resources.usage)},
                     {"registers", resources.registers},
                     {"spills", spills.getValue()},
                     {"pipelined_bytes", pipelinedBytes(module)},
                     {"register_limit", machine.registerLimit()},
                     {"registers_at_full_occupancy",
                      machine.registersPerThread(machine.maxBlocks())},
                     {"one_wave", toJson(machine.oneWave(resources))},
                     {"full_gpu", fullGpuByShared(machine, resources)},
                     {"is_possibly_miscompiled", isPossiblyMiscompiled(kernel)},
                     {"needs_fixes", needsFixes(kernel)},
                     {"shared_limit", kernel.target.sharedLimit},
                     {"shared_bound", sharedBytesBound(module)}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createEstimateCostPass() {
  return std::make_unique<EstimateCostPass>();
}

} // namespace triton_ext
