// RUN: xgpu-opt %s --xgpu-decompose --xgpu-fold-views --xgpu-move-scales -o %t
// RUN: filecheck %s --check-prefix=SCALES < %t
// RUN: xgpu-opt %t --xgpu-fuse-producers --xgpu-fuse-attention | filecheck %s
// RUN: xgpu check %s -p xgpu-decompose,xgpu-fold-views,xgpu-move-scales,xgpu-fuse-producers,xgpu-fuse-attention

// The queries and the keys are only widened before their product.
// SCALES: %[[Q:.+]] = arith.extf
// SCALES-NEXT: %[[K:.+]] = arith.extf
// SCALES-NEXT: arith.mulf %[[Q]], %[[K]]

// CHECK: xgpu.attention = "scores"
// CHECK-COUNT-5: xgpu.attention =
// CHECK-NOT: xgpu.attention
func.func @attention(%q: tensor<1x1x20x8xbf16>, %k: tensor<1x20x8xbf16>, %v: tensor<1x20x8xbf16>) -> tensor<1x1x20x8xbf16> {
  %scale = arith.constant 0.5946035575013605 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %no_scores = arith.constant dense<0.0> : tensor<1x1x20x20xf32>
  %no_output = arith.constant dense<0.0> : tensor<1x1x20x8xf32>
  %scores = linalg.generic {indexing_maps = [affine_map<(h, g, m, n, k) -> (h, g, m, k)>, affine_map<(h, g, m, n, k) -> (h, n, k)>, affine_map<(h, g, m, n, k) -> (h, g, m, n)>], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]}
      ins(%q, %k : tensor<1x1x20x8xbf16>, tensor<1x20x8xbf16>)
      outs(%no_scores : tensor<1x1x20x20xf32>) {
  ^bb0(%q_: bf16, %k_: bf16, %no_scores_: f32):
    %wide_q = arith.extf %q_ : bf16 to f32
    %wide_k = arith.extf %k_ : bf16 to f32
    %scaled_q = arith.mulf %wide_q, %scale : f32
    %scaled_k = arith.mulf %wide_k, %scale : f32
    %term = arith.mulf %scaled_q, %scaled_k : f32
    %sum = arith.addf %no_scores_, %term : f32
    linalg.yield %sum : f32
  } -> tensor<1x1x20x20xf32>
  %masked = linalg.generic {indexing_maps = [affine_map<(h, g, m, n) -> (h, g, m, n)>, affine_map<(h, g, m, n) -> (h, g, m, n)>], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%scores : tensor<1x1x20x20xf32>)
      outs(%no_scores : tensor<1x1x20x20xf32>) {
  ^bb0(%scores_: f32, %no_scores_: f32):
    %query = linalg.index 2 : index
    %key = linalg.index 3 : index
    %is_seen = arith.cmpi sle, %key, %query : index
    %logit = arith.select %is_seen, %scores_, %hidden : f32
    linalg.yield %logit : f32
  } -> tensor<1x1x20x20xf32>
  %p = linalg.softmax dimension(3) ins(%masked : tensor<1x1x20x20xf32>) outs(%no_scores : tensor<1x1x20x20xf32>) -> tensor<1x1x20x20xf32>
  %o = linalg.generic {indexing_maps = [affine_map<(h, g, m, d, n) -> (h, g, m, n)>, affine_map<(h, g, m, d, n) -> (h, n, d)>, affine_map<(h, g, m, d, n) -> (h, g, m, d)>], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]}
      ins(%p, %v : tensor<1x1x20x20xf32>, tensor<1x20x8xbf16>)
      outs(%no_output : tensor<1x1x20x8xf32>) {
  ^bb0(%p_: f32, %v_: bf16, %no_output_: f32):
    %wide_v = arith.extf %v_ : bf16 to f32
    %term = arith.mulf %p_, %wide_v : f32
    %sum = arith.addf %no_output_, %term : f32
    linalg.yield %sum : f32
  } -> tensor<1x1x20x8xf32>
  %rounded = arith.truncf %o : tensor<1x1x20x8xf32> to tensor<1x1x20x8xbf16>
  return %rounded : tensor<1x1x20x8xbf16>
}
