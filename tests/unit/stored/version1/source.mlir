module {
  func.func @matmul(%arg0: memref<64x64xf16>, %arg1: memref<64x96xf16>, %arg2: memref<64x96xf32>) {
    linalg.matmul ins(%arg0, %arg1 : memref<64x64xf16>, memref<64x96xf16>) outs(%arg2 : memref<64x96xf32>)
    return
  }
}

