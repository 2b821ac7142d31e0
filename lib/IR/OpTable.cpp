#include "IR/OpTable.h"

#include "IR/Session.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace triton_ext {
namespace {

struct Row {
  /// Separated by spaces.
  StringLiteral names;
  OpInfo info;
};

using enum OpKind;
using enum Treatment;
using enum Arithmetic;
using enum CostClass;
using enum Effect;

constexpr Row kRows[] = {
    // Ops that make or rearrange a tensor.
    {"arith.constant ub.poison", {.kind = Constant}},
    {"tt.make_range", {.kind = MakeRange, .cost = Single}},
    {"tt.splat", {.kind = Splat}},
    {"tt.unsplat", {.kind = Unsplat}},
    {"tt.expand_dims", {.kind = ExpandDims}},
    {"tt.broadcast", {.kind = Broadcast}},
    {"tt.reshape", {.kind = Reshape}},
    {"tt.trans", {.kind = Trans}},
    {"tt.join", {.kind = Join}},
    {"tt.split", {.kind = Split}},
    {"tt.cat", {.kind = Cat}},
    {"ttg.convert_layout", {.kind = Convert}},
    {"tt.reduce", {.kind = Reduce}},
    {"tt.scan", {.kind = Scan}},
    {"tt.gather", {.kind = Gather}},
    {"tt.histogram", {.kind = Histogram}},
    {"ttg.fp4_to_fp amdg.scaled_upcast_fp4 amdg.scaled_upcast_fp8",
     {.kind = Upcast, .trait = Trait::StagesOperand}},
    {"tt.dot tt.dot_scaled", {.kind = Dot, .trait = Trait::Matmul}},

    // Memory and other effects.
    {"tt.load", {.kind = Load, .global = Reads}},
    {"tt.store", {.kind = Store, .global = Writes}},
    {"tt.atomic_rmw tt.atomic_cas",
     {.kind = Atomic, .global = Writes, .trait = Trait::Atomic}},
    // Triton 3.9 corrected the spelling of the second.
    {"ttg.local_load amdg.local_load_packed_tranposed "
     "amdg.local_load_packed_transposed",
     {.kind = LocalLoad, .role = Role::Access}},
    {"ttg.local_alloc",
     {.kind = LocalWrite,
      .role = Role::Allocate,
      .trait = Trait::StagesOperand}},
    {"ttg.local_store",
     {.kind = LocalWrite, .role = Role::Write, .trait = Trait::StagesOperand}},
    {"tt.assert", {.kind = Assert}},
    {"gpu.barrier ttg.barrier ttg.local_barrier", {.kind = Barrier}},

    // Control flow.
    {"scf.for", {.kind = For}},
    {"scf.while", {.kind = While}},
    {"scf.if", {.kind = If}},
    {"scf.yield tt.reduce.return tt.scan.return tt.map_elementwise.return",
     {.kind = Yield}},
    {"scf.condition", {.kind = Condition}},
    {"cf.br", {.kind = Branch}},
    {"cf.cond_br", {.kind = CondBranch}},
    {"tt.func", {.kind = Func}},
    {"tt.call", {.kind = Call, .global = Writes}},
    {"tt.return", {.kind = Return}},

    // Element by element.
    {"arith.addi", {.kind = Elementwise, .arithmetic = Add, .cost = PerWord}},
    {"arith.subi", {.kind = Elementwise, .arithmetic = Sub, .cost = PerWord}},
    {"arith.muli", {.kind = Elementwise, .arithmetic = Mul, .cost = PerWord}},
    {"arith.divsi arith.divui",
     {.kind = Elementwise, .arithmetic = Div, .cost = Division}},
    {"arith.remsi arith.remui",
     {.kind = Elementwise, .arithmetic = Rem, .cost = Division}},
    {"arith.andi", {.kind = Elementwise, .arithmetic = And, .cost = PerWord}},
    {"arith.ori", {.kind = Elementwise, .arithmetic = Or, .cost = PerWord}},
    {"arith.xori", {.kind = Elementwise, .arithmetic = Xor, .cost = PerWord}},
    {"arith.shli",
     {.kind = Elementwise, .arithmetic = ShiftLeft, .cost = PerWord}},
    {"arith.shrsi arith.shrui",
     {.kind = Elementwise, .arithmetic = ShiftRight, .cost = PerWord}},
    {"arith.minsi arith.minui",
     {.kind = Elementwise, .arithmetic = Min, .cost = PerWord}},
    {"arith.maxsi arith.maxui",
     {.kind = Elementwise, .arithmetic = Max, .cost = PerWord}},
    {"arith.cmpi",
     {.kind = Elementwise, .arithmetic = Compare, .cost = PerWord}},
    {"arith.select",
     {.kind = Elementwise,
      .arithmetic = Select,
      .cost = PerWord,
      .role = Role::View}},
    {"tt.addptr",
     {.kind = Elementwise, .arithmetic = AddPointer, .cost = Single}},
    {"arith.extsi arith.extui arith.trunci arith.bitcast arith.index_cast "
     "tt.bitcast tt.int_to_ptr tt.ptr_to_int",
     {.kind = Elementwise, .arithmetic = Cast, .cost = Single}},
    {"arith.addf arith.subf arith.mulf arith.negf arith.cmpf arith.extf "
     "arith.truncf arith.sitofp arith.uitofp arith.fptosi arith.fptoui "
     "arith.maximumf arith.minimumf arith.maxnumf arith.minnumf math.absf "
     "math.absi math.fma math.floor math.ceil tt.clampf tt.mulhiui "
     "tt.get_program_id tt.get_num_programs",
     {.kind = Elementwise, .cost = PerWord}},
    {"arith.divf arith.ceildivsi arith.ceildivui arith.floordivsi math.exp "
     "math.exp2 math.sqrt math.rsqrt tt.fp_to_fp tt.approx_divf "
     "tt.precise_divf tt.precise_sqrt",
     {.kind = Elementwise, .cost = Special}},
    // `kindOf` withholds the kind from those that are packed, impure or look at
    // other lanes.
    {"arith.remf math.log math.log2 math.sin math.cos math.erf math.tanh "
     "tt.extern_elementwise tt.elementwise_inline_asm tt.map_elementwise",
     {.kind = Elementwise, .cost = Routine}},

    // The rest have no layout rule.
    {"tt.advance tt.grid_dependency_launch_dependents tt.grid_dependency_wait "
     "tt.make_tensor_descriptor tt.make_tensor_ptr tt.print",
     {.treatment = Kept}},
    {"tt.descriptor_gather tt.descriptor_load",
     {.treatment = Kept, .global = Reads}},
    {"tt.descriptor_reduce tt.descriptor_scatter tt.descriptor_store",
     {.treatment = Kept, .global = Writes}},
    {"tt.atomic_load tt.atomic_poll",
     {.treatment = NeedsStock, .global = Writes, .trait = Trait::Atomic}},
    {"tt.atomic_store", {.treatment = NeedsStock, .global = Writes}},

    {"ttg.async_commit_group ttg.async_wait ttg.global_scratch_alloc ttg.mask "
     "ttg.mask.return ttg.predicate_stage ttg.warp_id ttg.warp_return "
     "ttg.warp_specialize ttg.warp_specialize.partitions ttg.warp_yield",
     {.treatment = Kept}},
    {"ttg.local_dealloc", {.treatment = Kept, .role = Role::Free}},
    {"ttg.memdesc_index ttg.memdesc_reinterpret ttg.memdesc_reshape "
     "ttg.memdesc_subslice ttg.memdesc_trans",
     {.treatment = Kept, .role = Role::View}},
    {"ttg.async_copy_global_to_local",
     {.treatment = Kept,
      .global = Reads,
      .role = Role::Write,
      .queue = Queue::Copies}},
    {"ttg.local_atomic_scatter_rmw ttg.local_gather",
     {.treatment = NeedsStock, .role = Role::Access}},
    {"ttg.local_scatter", {.treatment = NeedsStock, .role = Role::Write}},
    {"ttg.inline_asm", {.treatment = NeedsStock, .global = Writes}},

    // NVIDIA's.
    {"ttng.arrive_barrier ttng.barrier_expect ttng.clc_load_result "
     "ttng.tmem_load ttng.warp_group_dot_wait",
     {.treatment = Kept, .role = Role::Access}},
    {"ttng.async_copy_mbarrier_arrive",
     {.treatment = Kept, .role = Role::Access, .queue = Queue::Copies}},
    {"ttng.async_shared_store ttng.clc_try_cancel",
     {.treatment = Kept, .role = Role::Access, .queue = Queue::Unordered}},
    {"ttng.async_tma_store_wait ttng.clc_get_program_id ttng.clc_is_canceled "
     "ttng.clc_try_cancel_sync ttng.cluster_arrive ttng.cluster_barrier "
     "ttng.cluster_wait ttng.fence_async_shared "
     "ttng.fence_mbarrier_init_release_cluster "
     "ttng.reinterpret_tensor_descriptor ttng.tensormap_create "
     "ttng.tensormap_fenceproxy_acquire ttng.tmem_wait",
     {.treatment = Kept}},
    {"ttng.init_barrier", {.treatment = Kept, .role = Role::InitBarrier}},
    {"ttng.inval_barrier",
     {.treatment = Kept, .role = Role::InvalidateBarrier}},
    {"ttng.tc_gen5_commit ttng.tmem_copy",
     {.treatment = Kept, .role = Role::Access, .queue = Queue::TensorCore}},
    {"ttng.tc_gen5_mma ttng.tc_gen5_mma_scaled",
     {.treatment = Kept,
      .role = Role::Access,
      .queue = Queue::TensorCore,
      .trait = Trait::Matmul}},
    {"ttng.tmem_alloc",
     {.treatment = Kept,
      .role = Role::Allocate,
      .trait = Trait::StagesOperand}},
    {"ttng.tmem_store", {.treatment = Kept, .role = Role::Write}},
    {"ttng.tmem_subslice", {.treatment = Kept, .role = Role::View}},
    {"ttng.wait_barrier", {.treatment = Kept, .role = Role::WaitBarrier}},
    {"ttng.warp_group_dot",
     {.treatment = Kept,
      .role = Role::Access,
      .queue = Queue::Dots,
      .trait = Trait::Matmul}},
    {"ttng.async_tma_copy_global_to_local ttng.async_tma_gather",
     {.treatment = Kept,
      .global = Reads,
      .role = Role::Access,
      .queue = Queue::Unordered}},
    {"ttng.async_tma_copy_local_to_global ttng.async_tma_reduce "
     "ttng.async_tma_scatter",
     {.treatment = Kept,
      .global = Writes,
      .role = Role::Access,
      .queue = Queue::Stores}},
    {"ttng.packed_arith", {.treatment = NeedsStock}},
    {"nvws.aref.buffer nvws.aref.create nvws.aref.get.enter nvws.aref.get.exit "
     "nvws.aref.phi nvws.aref.put.enter nvws.aref.put.exit nvws.clc_try_cancel "
     "nvws.consumer_release nvws.consumer_wait nvws.create_token "
     "nvws.producer_acquire nvws.producer_commit nvws.warp_group "
     "nvws.warp_group.return nvws.warp_group.yield",
     {.treatment = Kept}},
    {"nvws.descriptor_gather nvws.descriptor_load",
     {.treatment = Kept, .global = Reads}},

    // AMD's. Its mbarriers are plain memory, which is never invalidated.
    {"amdg.arrive_barrier amdg.init_barrier",
     {.treatment = Kept, .role = Role::Access}},
    {"amdg.async_copy_mbarrier_arrive",
     {.treatment = Kept, .role = Role::Access, .queue = Queue::Copies}},
    {"amdg.async_tdm_intrinsic_wait amdg.async_tdm_wait amdg.async_wait "
     "amdg.cluster_barrier_arrive amdg.cluster_barrier_wait amdg.cond_barrier "
     "amdg.instruction_sched_hint amdg.memory_counter_wait amdg.tdm_prefetch "
     "amdg.update_tensor_descriptor",
     {.treatment = Kept}},
    {"amdg.in_thread_transpose",
     {.treatment = Kept, .trait = Trait::StagesOperand}},
    {"amdg.wait_barrier", {.treatment = Kept, .role = Role::WaitBarrier}},
    {"amdg.async_tdm_copy_global_to_local "
     "amdg.async_tdm_fused_copy_global_to_local amdg.async_tdm_gather",
     {.treatment = Kept,
      .global = Reads,
      .role = Role::Access,
      .queue = Queue::Tdm}},
    {"amdg.buffer_load amdg.masked_load", {.treatment = Kept, .global = Reads}},
    {"amdg.buffer_load_to_local",
     {.treatment = Kept,
      .global = Reads,
      .role = Role::Write,
      .queue = Queue::Copies}},
    {"amdg.async_copy_local_to_global",
     {.treatment = Kept,
      .global = Writes,
      .role = Role::Access,
      .queue = Queue::Copies}},
    {"amdg.async_tdm_copy_local_to_global amdg.async_tdm_scatter",
     {.treatment = Kept,
      .global = Writes,
      .role = Role::Access,
      .queue = Queue::Tdm}},
    {"amdg.buffer_atomic_cas amdg.buffer_atomic_rmw",
     {.treatment = Kept, .global = Writes, .trait = Trait::Atomic}},
    {"amdg.buffer_store amdg.masked_store",
     {.treatment = Kept, .global = Writes}},
    {"amdg.concat amdg.extract_slice amdg.scaled_downcast_fp4 "
     "amdg.scaled_downcast_fp8 amdg.upcast_mxfp",
     {.treatment = NeedsStock}},

    // The sanitizers' instrumentation.
    {"tti.dot_i8 tti.experimental_assert_in_thread "
     "tti.experimental_assert_uniform tti.experimental_buffer_descriptors "
     "tti.experimental_buffer_pointers tti.experimental_cluster_cta_id "
     "tti.experimental_fpsan_embed tti.experimental_fpsan_unembed "
     "tti.experimental_gsan_atomic_cas tti.experimental_gsan_atomic_load "
     "tti.experimental_gsan_atomic_poll tti.experimental_gsan_atomic_rmw "
     "tti.experimental_gsan_atomic_store "
     "tti.experimental_gsan_atomic_tensor_access "
     "tti.experimental_gsan_atomic_tensordesc_access "
     "tti.experimental_gsan_cluster_barrier_init "
     "tti.experimental_gsan_cluster_barrier_sync "
     "tti.experimental_gsan_grid_dependency_wait "
     "tti.experimental_gsan_indexed_tensordesc_access "
     "tti.experimental_gsan_init tti.experimental_gsan_kernel_exit "
     "tti.experimental_gsan_mbarrier_arrive "
     "tti.experimental_gsan_mbarrier_init "
     "tti.experimental_gsan_mbarrier_table_init "
     "tti.experimental_gsan_mbarrier_wait tti.experimental_gsan_tensor_access "
     "tti.experimental_gsan_tensordesc_access "
     "tti.experimental_gsan_tensordesc_info tti.experimental_local_gather "
     "tti.experimental_lock_acquire tti.experimental_lock_release "
     "tti.experimental_memdesc_to_i32 tti.experimental_memdesc_to_i64 "
     "tti.experimental_memory_offset_to_i32",
     {.treatment = NeedsStock, .global = Writes}},
};

} // namespace

const OpInfo &infoOf(StringRef name) {
  static constexpr OpInfo kUnlisted{.treatment = Unlisted, .global = Writes};
  static const llvm::StringMap<OpInfo> table = [] {
    llvm::StringMap<OpInfo> byName;
    for (const Row &row : kRows)
      for (StringRef listed : llvm::split(row.names, ' '))
        if (!byName.try_emplace(listed, row.info).second)
          refuse("the table of ops has two rows for " + listed);
    return byName;
  }();
  auto found = table.find(name);
  return found == table.end() ? kUnlisted : found->second;
}

} // namespace triton_ext
