"""Random numbers for kernels: SplitMix64, and distributions written so that loops vectorise.

A generator (`rng`) is an array holding one uint64. Its n-th output is a hash of n, so the
outputs of a block do not wait for each other.

References
----------
Steele, Lea and Flood (2014), "Fast Splittable Pseudorandom Number Generators".
"""

import math

import numpy as np
from numpy import float32, int32, int64, uint64

from ots_gym.jit.compiled import kernel
from ots_gym.jit.interpreted import interpret

_STRIDE = uint64(0x9E3779B97F4A7C15)


def new_rng(seed: np.random.SeedSequence) -> np.ndarray:
    """Return a generator that starts at a point given by `seed`."""
    return seed.generate_state(1, uint64)


@kernel
def reserve(rng: np.ndarray, count: int) -> uint64:
    """Set aside the next `count` outputs, to be read with `bits_at`."""
    block = rng[0]
    rng[0] = block + uint64(count) * _STRIDE
    return block


@kernel
def bits_at(block: uint64, offset: int) -> uint64:
    """Return 64 random bits of a reserved block."""
    bits = block + uint64(offset + 1) * _STRIDE
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@kernel
def uniform(rng: np.ndarray) -> float:
    """Draw from [0, 1)."""
    return float(int64(bits_at(reserve(rng, 1), 0) >> uint64(11))) * 2.0**-53


def draw_uniform(rng: np.ndarray) -> float:
    """Call `uniform` from Python."""
    return interpret(uniform, rng)


@kernel
def below(rng: np.ndarray, limit: int) -> int:
    """Draw from 0, ..., limit - 1."""
    return int(uniform(rng) * limit)


@kernel
def normal(rng: np.ndarray) -> float:
    """Draw one standard normal."""
    return float(box_muller(bits_at(reserve(rng, 1), 0))[0])


@kernel
def fill_normal(rng: np.ndarray, out: np.ndarray) -> None:
    """Fill a float32 vector of even length with standard normals."""
    half = len(out) // 2
    block = reserve(rng, half)
    first, second = out[:half], out[half:]
    for i in range(half):
        first[i], second[i] = box_muller(bits_at(block, i))


@kernel
def box_muller(bits: uint64) -> tuple[float32, float32]:
    """Turn 64 bits into two independent normals: 40 give a radius up to 7.5, 24 an angle."""
    tail = (float32(int64(bits >> uint64(24))) + float32(0.5)) * float32(2.0**-40)
    radius = np.sqrt(float32(-2) * log32(tail))
    # An angle within 45 degrees of zero, then a random quarter turn.
    angle = (float32(int32(bits & uint64(2**22 - 1))) + float32(0.5 - 2**21)) * float32(
        math.pi / 2**23
    )
    square = angle * angle
    sine = float32(1 / 120) - square * float32(1 / 5040)
    sine = angle + angle * square * (float32(-1 / 6) + square * sine)
    cosine = float32(1 / 24) + square * (float32(-1 / 720) + square * float32(1 / 40320))
    cosine = float32(1) + square * (float32(-1 / 2) + square * cosine)
    radius = -radius if bits & uint64(2**22) else radius
    swap = bits & uint64(2**23)
    return radius * (-sine if swap else cosine), radius * (cosine if swap else sine)


@kernel
def log32(x: float32) -> float32:
    """Return ln(x) for a positive normal float32. A call to libm would stop vectorisation."""
    bits = float32(x).view(int32)
    exponent = int32(bits - int32(0x3F3504F3)) >> 23  # leaves a mantissa in [0.707, 1.414)
    mantissa = int32(bits - (exponent << 23)).view(float32)
    ratio = (mantissa - float32(1)) / (mantissa + float32(1))
    square = ratio * ratio
    series = float32(2 / 3) + square * (float32(2 / 5) + square * float32(2 / 7))
    return float32(int32(exponent)) * float32(math.log(2)) + ratio * (float32(2) + square * series)
