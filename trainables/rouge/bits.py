"""Sets of positions, held as the bits of 64-bit *blocks*."""

import numpy as np

from trainables.kernels import kernel


@kernel(inline="always")
def popcount(bits: np.uint64) -> np.int64:
    """LLVM turns this idiom into one instruction."""
    bits = bits - ((bits >> np.uint64(1)) & np.uint64(0x5555555555555555))
    bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((bits * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel(inline="always")
def bit(position: int) -> np.uint64:
    return np.uint64(1) << np.uint64(position & 63)


@kernel(inline="always")
def up_to_highest(bits: np.uint64) -> np.uint64:
    """The highest bit that is set, and every bit below it."""
    bits |= bits >> np.uint64(1)
    bits |= bits >> np.uint64(2)
    bits |= bits >> np.uint64(4)
    bits |= bits >> np.uint64(8)
    bits |= bits >> np.uint64(16)
    return bits | (bits >> np.uint64(32))
