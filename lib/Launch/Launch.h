// One launch of a kernel, of which a pass is told the arguments and the grid.
#pragma once

#include "Check/Interpreter.h"

#include <array>

namespace triton_ext {

using ProgramIds = std::array<int64_t, 3>;

class Launch {
public:
  /// A pointer's argument is its offset in bytes, with its array's number plus
  /// one above `kArrayBits`. A float's is ignored. Each of `contents` is an
  /// array's: `LOW~HIGH`, or its integers with a colon after each.
  Launch(ModuleOp module, ArrayRef<int64_t> arguments, ArrayRef<int64_t> grid,
         ArrayRef<std::string> contents);

  double programs() const { return double(grid[0]) * grid[1] * grid[2]; }
  std::array<ProgramIds, 2> ends() const {
    return {{{0, 0, 0}, {grid[0] - 1, grid[1] - 1, grid[2] - 1}}};
  }
  /// Any first few of these lie evenly over the grid.
  ProgramIds sample(unsigned number) const;
  /// Samples repeat programs, so a small grid takes more than it has.
  unsigned sampleCount(unsigned most) const {
    return std::min<double>(most, 4 * programs() - 3);
  }
  /// For an array of which only a range is known, some number in that.
  Cell integerAt(Cell address, unsigned bytes) const;
  /// The result of `tt.get_program_id` or `tt.get_num_programs`.
  Cell resultOf(Operation *query, const ProgramIds &program) const {
    return (isProgramId(query) ? program : grid)[axisOf(query) % 3];
  }
  size_t arrayCount() const { return arrays.size(); }

  Operation *kernel = nullptr;
  SmallVector<Cell> arguments;

private:
  struct Integers {
    bool isRange;
    SmallVector<int64_t, 2> numbers;
  };

  ProgramIds grid;
  std::vector<Integers> arrays;
};

/// A pass that can be told a launch.
template <typename Derived> struct LaunchPass : ModulePass<Derived> {
  Pass::ListOption<int64_t> arguments{*this, "arguments",
                                      llvm::cl::desc("Those of a launch")};
  Pass::ListOption<int64_t> grid{*this, "grid", llvm::cl::desc("Its grid")};
  Pass::ListOption<std::string> contents{
      *this, "contents", llvm::cl::desc("The integers in each of its arrays")};

  Launch launchOf(ModuleOp module) {
    return {module, arguments, grid, contents};
  }
};

} // namespace triton_ext
