from collections.abc import Mapping
from typing import Any

import numpy as np

class Kernel:
    def __init__(
        self,
        data: Mapping[str, np.ndarray],
        settings: Mapping[str, Any],
        state: Mapping[str, np.ndarray],
        bit_generator: np.random.BitGenerator,
    ) -> None: ...
    def warm_up(self, sweeps: int) -> None: ...
    def advance(self, sweeps: int) -> None: ...
    def move_marginally(self, sweeps: int) -> None: ...
