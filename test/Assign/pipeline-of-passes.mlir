// A second run finds nothing to change, and standard input works like a file.
// RUN: triton-ext opt %S/memory.mlir --passes assign-layouts > %t.once
// RUN: triton-ext opt - --passes assign-layouts,assign-layouts < %S/memory.mlir > %t.twice
// RUN: triton-ext check %S/memory.mlir %t.twice | filecheck %s
// RUN: diff %t.once %t.twice

// CHECK: same program
