// One multiprocessor of an H100, cycle by cycle, with every warp replaying the
// same trace of SASS. It shares nothing with the cost model.
#pragma once

#include <span>

namespace triton_ext::sass {

// triton_ext/sass/multiprocessor.py repeats these three.
enum Pipe { FullRate, HalfRate, Multiplier, Special, LoadStore };
enum Kind { Plain, Load, Store, Barrier, AsyncLoad, Commit, Wait };

/// One instruction that a warp issues.
struct Step {
  int stall, writeScoreboard, readScoreboard, waitMask;
  Pipe pipe;
  Kind kind;
  /// How many groups of copies a `Wait` leaves in flight.
  int pendingGroups;
  float pipeCycles, latency, dramBytes, l2Bytes;
};

struct Share {
  /// `blocks` run on it in all, `resident` at a time. An H100 must hold those.
  int blockWarps, resident, blocks;
  /// In bytes a cycle.
  double dramRate, l2Rate;
};

/// Returns the cycles that the multiprocessor takes for its share of a launch.
double replay(std::span<const Step> steps, const Share &share);

} // namespace triton_ext::sass
