"""Spreads the tile ops that stand for Hopper's TMA, wgmma and mbarriers.

The engine spreads the consumer like any tile kernel, with the rules in `products` and `stores`.
Then `roles` gives the producer threads of its own, and lowers the `rings`, the `loads` and the
`panels` in which buffers lie.
"""
