#pragma once

#include "IR/Session.h"

namespace triton_ext {

/// For a pass that starts the loads of finished code earlier, or drops its
/// barriers. Like `findDifferenceInAccesses` it is a test, which runs one
/// program of both modules. They must store the same bits. The new one may load
/// from no further address, and have no more accesses to one element without a
/// barrier op between them. The arrays lie apart, on each other, and a little
/// ahead of and behind each other, so that a run-time test that passes wrongly
/// shows.
///
/// It sees no threads, and none of the barriers that Triton adds. Those rest on
/// the arguments in lib/Fetch, and on the executor's search for races.
std::optional<std::string> findDifferenceInFetches(ModuleOp before,
                                                   ModuleOp after);

} // namespace triton_ext
