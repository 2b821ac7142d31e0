// RUN: triton-ext opt %s --passes 'assign-layouts{verify}' | filecheck %s

// An op with an elementwise row takes its neighbours' layout, so both converts go. Without the row they stay.

// CHECK:      #[[LOADED:[a-z0-9]+]] = #ttg.blocked<{sizePerThread = [4]
// CHECK:      tt.func
// CHECK-NEXT: math.exp2 {{.*}} #[[LOADED]]>
// CHECK-NEXT: math.erf {{.*}} #[[LOADED]]>
// CHECK-NEXT: tt.clampf {{.*}} #[[LOADED]]>
// CHECK-NEXT: math.fma {{.*}} #[[LOADED]]>
// CHECK-NEXT: tt.print

#loaded = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#other = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func public @chain(%given: tensor<1024xf32, #loaded>) {
    %x = ttg.convert_layout %given : tensor<1024xf32, #loaded> -> tensor<1024xf32, #other>
    %power = math.exp2 %x : tensor<1024xf32, #other>
    %error = math.erf %power : tensor<1024xf32, #other>
    %bounded = tt.clampf %error, %x, %power, propagateNan = none : tensor<1024xf32, #other>
    %last = math.fma %bounded, %x, %x : tensor<1024xf32, #other>
    %y = ttg.convert_layout %last : tensor<1024xf32, #other> -> tensor<1024xf32, #loaded>
    tt.print "y" {hex = false, isSigned = array<i32: 0>} : %y : tensor<1024xf32, #loaded>
    tt.return
  }
}
