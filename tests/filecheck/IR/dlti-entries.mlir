// RUN: xgpu-opt %s | filecheck %s

// CHECK: #dlti.dl_spec<"lanes" = 64 : i32, index = 32 : i64>
module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<"lanes", 64 : i32>, index = 32>} {
}
