"""The passes that take a tile kernel to Hopper's TMA and wgmma. They run in this order.

| Module | Pass | |
|---|---|---|
| `tma` | `xgpu-use-tma` | Carries out `selection`: operands come by TMA, results leave by it |
| `wgmma` | `xgpu-use-wgmma` | Products take their operands from workgroup memory |
| `persistence` | `xgpu-persist` | A workgroup for each multiprocessor walks the tiles |
| `multicast` | `xgpu-multicast` | Pairs of workgroups share what they both load |
| `specialization` | `xgpu-specialize` | A producer runs the loads, a ring of stages ahead |
| `overlap` | `xgpu-overlap-products` | A product runs on while the consumer does its next work |
"""
