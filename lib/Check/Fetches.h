#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// For a pass that starts the loads of finished code earlier. Like
/// `findDifferenceInAccesses` it is a test, which runs one program of both
/// modules. They must store the same bits, and the new one may load from no
/// further address. The arrays lie apart, on each other, and a little ahead of
/// and behind each other, so that a run-time test that passes wrongly shows.
///
/// It does not see threads, so the barriers rest on lib/Fetch's arguments and
/// on the executor's search for races.
std::optional<std::string> findDifferenceInFetches(ModuleOp before,
                                                   ModuleOp after);

} // namespace triton_ext
