#include "Cost/Costs.h"

#include "Cost/Parameters.h"
#include "Cost/Stalls.h"

namespace triton_ext {

static constexpr Usage kUnworkable{.instructions = kProhibitive};

static auto lookingThroughConverts(Kernel &kernel) {
  return [&](Value value) { return kernel.layouts.of(stripConverts(value)); };
}

Costs::Costs(const Graph &graph, DenseSet<const Layout *> operandLayouts,
             Objective objective)
    : objective(objective), work(graph), kernel(graph.kernel), graph(graph),
      operandLayouts(std::move(operandLayouts)),
      present(graph, work.frequencies, lookingThroughConverts(kernel)),
      fixed(fixedUsage()), prices(pricesAt(resourceUsageWithoutConverts())) {}

Usage Costs::fixedUsage() {
  DenseSet<Operation *> chosen;
  for (const Variable &variable : graph.variables)
    chosen.insert_range(variable.ops);
  Usage usage = loadStalls(kernel, work.frequencies, work.misses,
                           lookingThroughConverts(kernel));
  for (Operation *op : opsInOrder(kernel.module))
    if (!chosen.contains(op) && kindOf(op) != OpKind::Convert &&
        !(op->getNumResults() && graph.isCheap(op->getResult(0))))
      usage += work.inCurrentLayouts(op);
  usage.sharedBytes =
      std::max(usage.sharedBytes, kernel.expectations.residentBytes);
  return usage;
}

ResourceUsage Costs::resourceUsageWithoutConverts() {
  Usage usage = fixed;
  for (const Variable &variable : graph.variables)
    usage += usageOf(variable, variable.choices.front());
  return {usage, present.peak(), present.spillFrequency()};
}

std::vector<Demand> Costs::demandsOf(ArrayRef<unsigned> labels,
                                     bool skipsBypassed) {
  std::vector<Demand> demands;
  for (const auto &[value, materialized] : graph.values) {
    const Layout *from = graph.chosenAt(materialized.producer, labels).out;
    llvm::SmallMapVector<const Layout *, Demand, 2> byLayout;
    for (unsigned index : materialized.uses) {
      const Use &use = graph.uses[index];
      const Layout *to = graph.neededBy(use, labels);
      if (skipsBypassed &&
          kernel.expectations.bypassesConvert(*use.operand, from, to))
        continue;
      Demand &own = byLayout.insert({to, {value, from, to, {}}}).first->second;
      own.uses.push_back(&use);
      own.frequency = std::max(own.frequency, frequencyOf(use));
    }
    llvm::append_range(demands, llvm::make_second_range(byLayout));
  }
  return demands;
}

ResourceUsage Costs::resourceUsageOf(ArrayRef<unsigned> labels) {
  Usage usage = fixed;
  for (auto [variable, label] : llvm::zip(graph.variables, labels))
    usage += usageOf(variable, variable.choices[label]);
  for (const Use &use : graph.uses)
    if (graph.isCheap(use.source))
      usage += 1.0 / graph.fanOut(use.source) *
               rematerializing(use.source, graph.neededBy(use, labels));
  for (auto &[value, from, to, uses, frequency] :
       demandsOf(labels, /*skipsBypassed=*/true))
    usage += howSupplied(value, from, to, frequency) == Supply::Rematerialized
                 ? rematerializing(value, to)
                 : converting(value, from, to, frequency);
  Registers registers(graph, work.frequencies, [&](Value value) {
    value = stripConverts(value);
    const Materialized *materialized = graph.materialized(value);
    return materialized ? graph.chosenAt(materialized->producer, labels).out
                        : kernel.layouts.of(value);
  });
  return {usage, registers.peak(), registers.spillFrequency()};
}

Usage Costs::usageOf(const Variable &variable, Choice choice) {
  Usage usage;
  for (Operation *member : variable.ops)
    usage += work.op(member, choice, variable.isSource);
  // Without a barrier, ptxas finishes one row before it starts the next. Across
  // a barrier, every row is live.
  if (Operation *op = variable.op(); usage.sharedBytes) {
    Machine machine(kernel.target);
    usage += std::max(present.across(op) - machine.registerLimit(), 0.0) *
             work.frequencies.of(op->getBlock()) * machine.spill();
  }
  // Loaded and carried values are the ones that live long.
  for (Value output : variable.outputs)
    if (variable.merge || !isComputation(variable.op()))
      usage += work.copies(choice.out, elementBytes(output.getType()));
  return usage;
}

Usage Costs::rematerializing(Value value, const Layout *layout) {
  if (auto known = rematerializations.find({value, layout});
      known != rematerializations.end())
    return known->second;
  if (auto carried = dyn_cast<BlockArgument>(value)) {
    // Its next value is made from itself, which costs nothing more.
    rematerializations[{value, layout}] = {};
    Usage usage = kUnworkable;
    if (layout->known)
      usage = {.registers = double(layout->linear.elementsPerThread() *
                                   wordsIn(elementBytes(value.getType())))};
    for (OpOperand *source : sourcesOf(carried))
      usage += rematerializing(stripConverts(source->get()), layout);
    return rematerializations[{value, layout}] = usage;
  }
  Operation *producer = value.getDefiningOp();
  std::optional<Choice> choice =
      chooseByResult(kernel.layouts, producer, layout);
  if (!choice || !layout->known || !choice->in->known)
    return rematerializations[{value, layout}] = kUnworkable;

  Usage usage = work.op(producer, *choice);
  for (Value operand :
       llvm::make_filter_range(producer->getOperands(), isTensor)) {
    // Index arithmetic is shared by users that mostly agree on a layout.
    Value source = stripConverts(operand);
    usage += 1.0 / (graph.isCheap(source) ? graph.fanOut(source) : 1) *
             rematerializing(source, choice->in);
  }
  return rematerializations[{value, layout}] = usage;
}

Usage Costs::converting(Value value, const Layout *from, const Layout *to,
                        double frequency) {
  if (from == to)
    return {};
  unsigned bytes = elementBytes(value.getType());
  bool known = from->known && to->known;
  auto [entry, isNew] =
      conversions[llvm::Log2_32(bytes)].try_emplace({from, to});
  if (isNew) {
    entry->second = work.onChip.conversion(from, to, bytes);
    // A matmul's operands are replicated in any case.
    if (known && !operandLayouts.contains(to))
      entry->second.registers = std::max(work.copies(to, bytes).registers -
                                             work.copies(from, bytes).registers,
                                         0.0);
  }
  // When saving shared memory, the pipeliner's buffers may go away.
  Usage direct =
      model::kNoOpConvert + (objective == Objective::LeastSharedMemory
                                 ? frequency * entry->second
                                 : work.repeated(entry->second, frequency));
  return known && kernel.expectations.isStaged(value)
             ? throughPipeline(value, from, to, frequency, direct)
             : direct;
}

/// The convert of a load that the pipeliner may pass through a buffer.
Usage Costs::throughPipeline(Value value, const Layout *from, const Layout *to,
                             double frequency, const Usage &direct) {
  bool asOperand = operandLayouts.contains(to),
       savesShared = objective == Objective::LeastSharedMemory;
  unsigned bytes = elementBytes(value.getType());
  BufferLayout buffer{.fastestDim = from->linear.contiguousDim(),
                      .isTailored = true};
  if (kernel.target.vendor == Target::Amd) {
    if (!asOperand)
      return direct;
    Usage staged = frequency * (work.onChip.bufferTraffic(from, bytes, buffer) +
                                work.onChip.bufferTraffic(to, bytes, buffer));
    staged.sharedBytes = savesShared ? 2 * tensorBytes(value) : 0;
    return savesShared || prices.of(staged) < prices.of(direct) ? staged
                                                                : direct;
  }

  // A layout that only resembles an operand's imposes its own dimension order
  // on the buffer, and then the load is narrowed or not pipelined at all.
  bool resembles =
      to->is(Encoding::NvidiaMma) ||
      (asOperand && to->encoding->unsliced().kind != Encoding::DotOperand);
  if (resembles && to->linear.contiguousDim() != buffer.fastestDim)
    return savesShared
               ? Usage()
               : direct + Usage{.waits = frequency *
                                         kernel.target.gpu->memoryLatency};
  // The copy into the buffer happens anyway, and the convert is folded into the
  // read. Only an operand's buffer is swizzled.
  buffer.isTailored = to->is(Encoding::DotOperand);
  return frequency * work.onChip.bufferTraffic(to, bytes, buffer);
}

double Costs::supply(Value value, const Layout *from, const Layout *to,
                     double frequency) {
  if (from == to)
    return 0;
  double cost = convert(value, from, to, frequency);
  return graph.materialized(value)->copyable
             ? std::min(cost, rematerialize(value, to))
             : cost;
}

Supply Costs::howSupplied(Value value, const Layout *from, const Layout *to,
                          double frequency) {
  if (from == to)
    return Supply::Unchanged;
  return supply(value, from, to, frequency) <
                 convert(value, from, to, frequency)
             ? Supply::Rematerialized
             : Supply::Converted;
}

double Costs::frequencyOf(const Use &use) {
  Operation *user =
      use.views.empty() ? use.operand->getOwner() : use.views.back();
  return std::min(work.frequencies.of(Value(use.source).getParentBlock()),
                  work.frequencies.of(user->getBlock()));
}

} // namespace triton_ext
