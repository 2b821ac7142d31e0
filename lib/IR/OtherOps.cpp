#include "IR/OtherOps.h"

#include "IR/Ops.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace triton_ext {
namespace {

struct Entry {
  Treatment treatment = Treatment::Unlisted;
  /// If it takes a pointer or a tensor descriptor.
  Effect effect = Effect::Writes;
};

struct Row {
  Entry entry;
  StringLiteral dialect, names;
};

using enum Treatment;
using enum Effect;

constexpr Row kRows[] = {
    {{Kept, None},
     "tt",
     "advance grid_dependency_launch_dependents grid_dependency_wait "
     "make_tensor_descriptor make_tensor_ptr print"},
    {{Kept, Reads}, "tt", "descriptor_gather descriptor_load"},
    {{Kept, Writes},
     "tt",
     "descriptor_reduce descriptor_scatter descriptor_store"},
    {{Stocks, Writes}, "tt", "atomic_load atomic_poll atomic_store"},

    {{Kept, None},
     "ttg",
     "async_commit_group async_wait global_scratch_alloc local_dealloc mask "
     "mask.return memdesc_index memdesc_reinterpret memdesc_reshape "
     "memdesc_subslice memdesc_trans predicate_stage warp_id warp_return "
     "warp_specialize warp_specialize.partitions warp_yield"},
    {{Kept, Reads}, "ttg", "async_copy_global_to_local"},
    {{Stocks, None},
     "ttg",
     "local_atomic_scatter_rmw local_gather local_scatter"},
    {{Stocks, Writes}, "ttg", "inline_asm"},

    {{Kept, None},
     "ttng",
     "arrive_barrier async_copy_mbarrier_arrive async_shared_store "
     "async_tma_store_wait barrier_expect clc_get_program_id clc_is_canceled "
     "clc_load_result clc_try_cancel clc_try_cancel_sync cluster_arrive "
     "cluster_barrier cluster_wait fence_async_shared "
     "fence_mbarrier_init_release_cluster init_barrier inval_barrier "
     "reinterpret_tensor_descriptor tc_gen5_commit tc_gen5_mma "
     "tc_gen5_mma_scaled tensormap_create tensormap_fenceproxy_acquire "
     "tmem_alloc tmem_copy tmem_load tmem_store tmem_subslice tmem_wait "
     "wait_barrier warp_group_dot warp_group_dot_wait"},
    {{Kept, Reads}, "ttng", "async_tma_copy_global_to_local async_tma_gather"},
    {{Kept, Writes},
     "ttng",
     "async_tma_copy_local_to_global async_tma_reduce async_tma_scatter"},
    {{Stocks, None}, "ttng", "packed_arith"},

    {{Kept, None},
     "nvws",
     "aref.buffer aref.create aref.get.enter aref.get.exit aref.phi "
     "aref.put.enter aref.put.exit clc_try_cancel consumer_release "
     "consumer_wait create_token producer_acquire producer_commit warp_group "
     "warp_group.return warp_group.yield"},
    {{Kept, Reads}, "nvws", "descriptor_gather descriptor_load"},

    {{Kept, None},
     "amdg",
     "arrive_barrier async_copy_mbarrier_arrive async_tdm_intrinsic_wait "
     "async_tdm_wait async_wait cluster_barrier_arrive cluster_barrier_wait "
     "cond_barrier in_thread_transpose init_barrier instruction_sched_hint "
     "memory_counter_wait tdm_prefetch update_tensor_descriptor wait_barrier"},
    {{Kept, Reads},
     "amdg",
     "async_tdm_copy_global_to_local async_tdm_fused_copy_global_to_local "
     "async_tdm_gather buffer_load buffer_load_to_local masked_load"},
    {{Kept, Writes},
     "amdg",
     "async_copy_local_to_global async_tdm_copy_local_to_global "
     "async_tdm_scatter buffer_atomic_cas buffer_atomic_rmw buffer_store "
     "masked_store"},
    {{Stocks, None},
     "amdg",
     "concat extract_slice scaled_downcast_fp4 scaled_downcast_fp8 "
     "upcast_mxfp"},

    // The sanitizers' instrumentation.
    {{Stocks, Writes},
     "tti",
     "dot_i8 experimental_assert_in_thread experimental_assert_uniform "
     "experimental_buffer_descriptors experimental_buffer_pointers "
     "experimental_cluster_cta_id experimental_fpsan_embed "
     "experimental_fpsan_unembed experimental_gsan_atomic_cas "
     "experimental_gsan_atomic_load experimental_gsan_atomic_poll "
     "experimental_gsan_atomic_rmw experimental_gsan_atomic_store "
     "experimental_gsan_atomic_tensor_access "
     "experimental_gsan_atomic_tensordesc_access "
     "experimental_gsan_cluster_barrier_init "
     "experimental_gsan_cluster_barrier_sync "
     "experimental_gsan_grid_dependency_wait "
     "experimental_gsan_indexed_tensordesc_access experimental_gsan_init "
     "experimental_gsan_kernel_exit experimental_gsan_mbarrier_arrive "
     "experimental_gsan_mbarrier_init experimental_gsan_mbarrier_table_init "
     "experimental_gsan_mbarrier_wait experimental_gsan_tensor_access "
     "experimental_gsan_tensordesc_access experimental_gsan_tensordesc_info "
     "experimental_local_gather experimental_lock_acquire "
     "experimental_lock_release experimental_memdesc_to_i32 "
     "experimental_memdesc_to_i64 experimental_memory_offset_to_i32"},
};

Entry entryOf(StringRef name) {
  static const llvm::StringMap<Entry> table = [] {
    llvm::StringMap<Entry> entries;
    for (const Row &row : kRows)
      for (StringRef listed : llvm::split(row.names, ' '))
        entries[(row.dialect + "." + listed).str()] = row.entry;
    return entries;
  }();
  return table.lookup(name);
}

bool isAddress(Value value) {
  auto opaque = dyn_cast<OpaqueType>(getElementTypeOrSelf(value));
  return holdsPointers(value.getType()) ||
         (opaque && opaque.getTypeData().starts_with("tensordesc"));
}

} // namespace

Treatment treatmentOf(StringRef name) {
  return hasRule(name) ? Ruled : entryOf(name).treatment;
}

Treatment treatmentOf(Operation *op) {
  OpKind kind = kindOf(op);
  // How often a combiner runs, and in which threads, depends on the layout.
  if (kind == OpKind::Reduce || kind == OpKind::Scan)
    return isComputation(op) ? Ruled : Stocks;
  if (kind != OpKind::Unknown)
    return Ruled;
  if (changesLayout(op) ||
      llvm::none_of(llvm::concat<Value>(op->getOperands(), op->getResults()),
                    isTensor))
    return Kept;
  Treatment named = treatmentOf(op->getName().getStringRef());
  return named == Ruled ? Stocks : named;
}

Effect globalEffectOf(Operation *op) {
  OpKind kind = kindOf(op);
  if (kind == OpKind::Load)
    return Reads;
  // Assembly that is not pure can make an address of any integer.
  if (isAccess(op) || kind == OpKind::Call || integerOf(op, "pure") == 0)
    return Writes;
  if (kind != OpKind::Unknown || llvm::none_of(op->getOperands(), isAddress))
    return None;
  return entryOf(op->getName().getStringRef()).effect;
}

} // namespace triton_ext
