// Reports the bytes that a launch must read and write of each array, from a
// sample of its programs. Bytes that two programs share count twice. It also
// tells whether the launch's integers trip one of the kernel's assertions.

#include "IR/ControlFlow.h"
#include "Launch/Launch.h"

namespace triton_ext {
namespace {

/// The programs of a `foreach` kernel each have arrays of their own.
constexpr unsigned kMostSamples = 64;
/// In elements computed: no sample starts after the first of these, and the
/// second ends one. It takes about a second.
constexpr int64_t kEnoughWork = 2'000'000, kMostWork = 200'000'000;

/// The interpreter does not follow descriptors, or assembly that has effects.
bool hidesAccesses(Operation *op) {
  return !isAccess(op) && globalEffectOf(op) != Effect::None &&
         llvm::any_of(op->getOperandTypes(), llvm::IsaPred<OpaqueType>);
}

std::optional<Execution> runProgram(const Launch &launch,
                                    const ProgramIds &program) {
  Inputs inputs;
  inputs.real = {launch.arguments,
                 [&](Operation *op) { return launch.resultOf(op, program); },
                 std::bind_front(&Launch::integerAt, &launch)};
  Shortcuts shortcuts;
  shortcuts.budget = kMostWork;
  return interpret(launch.kernel, inputs, shortcuts);
}

/// An index leaves its array at one of the array's ends, if anywhere.
bool failsAssertion(const Launch &launch) {
  auto isAssertion = [](Operation *op) { return kindOf(op) == OpKind::Assert; };
  return llvm::any_of(opsInOrder(launch.kernel), isAssertion) &&
         llvm::any_of(launch.ends(), [&](const ProgramIds &program) {
           std::optional<Execution> run = runProgram(launch, program);
           return run && run->failsAssertion;
         });
}

struct CountTrafficPass : LaunchPass<CountTrafficPass> {
  void transform(ModuleOp module) {
    Launch launch = launchOf(module);
    findings() = nullptr;
    if (llvm::any_of(opsInOrder(module), hidesAccesses))
      return;
    std::vector<double> read(launch.arrayCount()), written(read);
    auto add = [](std::vector<double> &bytes, uint64_t page, unsigned slots) {
      Address first{page};
      if (uint64_t array = arrayAt(first.pointer()); array < bytes.size())
        bytes[array] += std::popcount(slots) << first.sizeBits();
    };
    unsigned samples = 0;
    for (int64_t work = 0;
         work < kEnoughWork && samples < launch.sampleCount(kMostSamples);
         ++samples) {
      std::optional<Execution> run = runProgram(launch, launch.sample(samples));
      if (!run)
        return;
      for (auto &[page, accessed] : run->loads)
        add(read, page, accessed.slotsReadFirst);
      for (auto &[page, accessed] : run->stores)
        add(written, page, accessed.slots);
      work += run->work;
    }
    for (double &bytes : llvm::concat<double>(read, written))
      bytes *= launch.programs() / samples;
    findings() =
        llvm::json::Object{{"read", read},
                           {"written", written},
                           {"fails_assertion", failsAssertion(launch)}};
  }
};

} // namespace

std::unique_ptr<NamedPass> createCountTrafficPass() {
  return std::make_unique<CountTrafficPass>();
}

} // namespace triton_ext
