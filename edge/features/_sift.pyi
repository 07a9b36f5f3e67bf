import numpy as np
from numpy.typing import NDArray

def sift(samples: NDArray[np.float32], sifts: int, /) -> int: ...
