// Tells `Frequencies` how often each loop and branch runs in one launch, in
// TTIR or finished code. For that it runs the scalar integer ops of a few
// programs.

#include "Analysis/Frequencies.h"
#include "IR/ControlFlow.h"
#include "Launch/Launch.h"

namespace triton_ext {
namespace {

/// Programs differ in their work where a mask is causal, or rows are ragged.
constexpr unsigned kSamples = 16;
/// A longer loop's first iterations stand for all of them.
constexpr int64_t kMostIterations = 64;
/// Bounds `while` loops, and all of one program's work, in ops.
constexpr int64_t kBudget = 1 << 19;

using Known = std::optional<Cell>;
using Tuple = SmallVector<Known, 8>;

class Profiler {
public:
  explicit Profiler(const Launch &launch) : launch(launch) {}

  void runProgram(unsigned number) {
    program = launch.sample(number);
    work = 0;
    run(launch.kernel->getRegion(0),
        Tuple(launch.arguments.begin(), launch.arguments.end()), 1);
  }

  struct Count {
    double entries = 0;
    /// Of a loop's body, or of a branch's first region.
    double runs = 0;
  };
  llvm::MapVector<Operation *, Count> counts;
  bool knowsAllLoops = true;

private:
  /// `weight` is how many runs this one stands for.
  Tuple run(Region &region, Tuple passed, double weight) {
    if (region.empty())
      return {};
    for (Block *block = &region.front();;) {
      for (auto [argument, value] : llvm::zip(block->getArguments(), passed))
        values[argument] = value;
      for (Operation &op : block->without_terminator())
        execute(&op, weight);
      Operation *last = &block->back();
      passed = operandsOf(last);
      if (!last->getNumSuccessors() || work > kBudget)
        return passed;
      // An early return that the data decides is taken not to happen.
      bool takesSecond =
          last->getNumSuccessors() == 2 &&
          (passed[0] ? !*passed[0]
                     : llvm::hasSingleElement(*last->getSuccessor(0)));
      block = last->getSuccessor(takesSecond);
      ArrayRef<Known> all =
          ArrayRef(passed).drop_front(last->getNumSuccessors() == 2);
      size_t count = block->getNumArguments();
      passed =
          Tuple(takesSecond ? all.take_back(count) : all.take_front(count));
    }
  }

  Tuple operandsOf(Operation *op) {
    return llvm::map_to_vector<8>(op->getOperands(), [&](Value operand) {
      return values.lookup(operand);
    });
  }

  void execute(Operation *op, double weight) {
    ++work;
    OpKind kind = kindOf(op);
    Tuple results;
    if (kind == OpKind::For)
      results = runFor(cast<ForOp>(op), weight);
    else if (kind == OpKind::While)
      results = runWhile(op, weight);
    else if (kind == OpKind::If)
      results = runIf(op, weight);
    else if (op->getNumResults() == 1 && !isTensor(op->getResult(0)) &&
             !holdsFloats(op->getResult(0)))
      results = {compute(op)};
    // Such as the partitions of a warp-specialized kernel.
    else if (op->getNumRegions())
      knowsAllLoops &= opsOfType<ForOp>(op).empty();
    results.resize(op->getNumResults());
    for (auto [result, value] : llvm::zip(op->getResults(), results))
      values[result] = value;
  }

  Known compute(Operation *op) {
    OpResult result = op->getResult(0);
    if (isProgramId(op) || isNumPrograms(op))
      return launch.resultOf(op, program);
    if (kindOf(op) == OpKind::Constant) {
      Known number = constantOf(result);
      return number && integerWidthOf(result) == 1 ? -Cell(*number != 0)
                                                   : number;
    }
    SmallVector<Elements, 3> operands;
    for (Known operand : operandsOf(op)) {
      if (!operand)
        return {};
      operands.push_back(Elements::splat(*operand));
    }
    if (kindOf(op) == OpKind::Load) {
      bool isMasked = operands.size() > 1 && !operands[1][0];
      return isMasked ? (operands.size() > 2 ? operands[2][0] : 0)
                      : launch.integerAt(operands[0][0],
                                         elementBytes(result.getType()));
    }
    // Triton counts the iterations of a flattened loop in this way.
    if (isNamed(op, {"arith.ceildivsi"}) && operands[1][0] > 0)
      return llvm::divideCeilSigned(operands[0][0], operands[1][0]);
    if (kindOf(op) != OpKind::Elementwise ||
        arithmeticOf(op) == Arithmetic::Other)
      return {};
    return formulas.try_emplace(op, result).first->second.apply(operands)[0];
  }

  void count(Operation *op, double weight, double runs) {
    counts[op].entries += weight;
    counts[op].runs += weight * runs;
  }

  /// The loops inside still count, for as many runs as they are given.
  Tuple runBlindly(Operation *op, double weight) {
    for (Region &region : op->getRegions())
      run(region, Tuple(region.getNumArguments()), weight);
    knowsAllLoops &= kindOf(op) == OpKind::If;
    return {};
  }

  Tuple runFor(ForOp loop, double weight) {
    Tuple state = operandsOf(loop);
    Known lower = state[0], upper = state[1], step = state[2];
    if (!lower || !upper || step.value_or(0) <= 0 || work > kBudget)
      return runBlindly(loop, weight);
    double trips = std::max(std::ceil((double(*upper) - *lower) / *step), 0.0);
    count(loop, weight, trips);
    int64_t followed = std::min<double>(trips, kMostIterations);
    state.erase(state.begin(), state.begin() + 3);
    for (int64_t iteration = 0; iteration < followed; ++iteration) {
      state.insert(state.begin(), *lower + iteration * *step);
      state = run(loop->getRegion(0), state, weight * trips / followed);
    }
    return followed == trips ? state : Tuple();
  }

  Tuple runWhile(Operation *loop, double weight) {
    Tuple state = operandsOf(loop);
    for (int64_t trips = 0; work <= kBudget; ++trips) {
      state = run(loop->getRegion(0), state, weight);
      Known goesOn = state.front();
      state.erase(state.begin());
      if (!goesOn)
        break;
      if (!*goesOn) {
        count(loop, weight, trips);
        return state;
      }
      state = run(loop->getRegion(1), state, weight);
    }
    return runBlindly(loop, weight);
  }

  Tuple runIf(Operation *branch, double weight) {
    Known condition = values.lookup(branch->getOperand(0));
    if (!condition)
      return runBlindly(branch, weight);
    count(branch, weight, *condition != 0);
    return run(branch->getRegion(!*condition), {}, weight);
  }

  const Launch &launch;
  ProgramIds program = {};
  int64_t work = 0;
  DenseMap<Value, Known> values;
  DenseMap<Operation *, Formula> formulas;
};

struct ProfileLaunchPass : LaunchPass<ProfileLaunchPass> {
  void transform(ModuleOp module) {
    Launch launch = launchOf(module);
    Profiler profiler(launch);
    for (unsigned number = 0; number < launch.sampleCount(kSamples); ++number)
      profiler.runProgram(number);
    for (auto [op, count] : profiler.counts)
      (kindOf(op) == OpKind::If ? expectTakenShare : expectTripCount)(
          op, count.runs / count.entries);
    findings() = profiler.knowsAllLoops;
  }
};

} // namespace

std::unique_ptr<NamedPass> createProfileLaunchPass() {
  return std::make_unique<ProfileLaunchPass>();
}

} // namespace triton_ext
