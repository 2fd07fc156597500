"""The options that the selection pass and the configuration pipeline share."""

from abc import ABC
from dataclasses import dataclass

from xdsl.passes import ModulePass


@dataclass(frozen=True, kw_only=True)
class SelectionOptions(ModulePass, ABC):
    """See `SelectLoweringStrategyPass`."""

    chip: str | None = None
    remarks: bool = False
    use_vector_distribution: bool = True
    matmul_c_matrix_threshold: int = 512 * 512
    use_wmma: bool = False
    use_mma_sync: bool = False
    enable_transform_dialect_jit: bool = False
