// Which ops go on using their buffers after they return, and what waits for
// them.
#pragma once

#include "IR/OpTable.h"
#include "IR/Session.h"

namespace triton_ext {

/// `None` for an op that has finished with its buffers when it returns.
Queue queueOf(Operation *op);
/// Whether `op` ends a group of `queue`, which is the unit that waits count.
bool closesGroup(Operation *op, Queue queue);
/// If `op` waits for `queue`, how many of the latest groups it leaves running.
std::optional<unsigned> groupsLeftBy(Operation *op, Queue queue);
/// Whether `op` has its mbarriers signalled once `queue` has caught up with it.
bool signalsAfter(Operation *op, Queue queue);
/// Whether `op` has a predicate that may switch it off.
bool isPredicated(Operation *op);

} // namespace triton_ext
