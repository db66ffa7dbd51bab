"""widrow's random streams in plain Python, for the authors of ports.

SplitMix64 is that of Steele, Lea and Flood, and xoshiro128++ that of Blackman and Vigna.
`python conformance/generator.py` prints generator.json.
"""

import json
import math


def split_mix(state, n):
    """Output number n, counting from 1, of SplitMix64 started at `state`."""
    z = (state + n * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def key(seed, index):
    return split_mix(split_mix(seed, 1), index + 1)


def derived_seed(seed, index):
    return key(seed, index) >> 11


def rotate(x, bits):
    return (x << bits | x >> 32 - bits) % 2**32


class Stream:
    def __init__(self, seed, index):
        first, second = (split_mix(key(seed, index), n) for n in (1, 2))
        self.state = [first % 2**32, first >> 32, second % 2**32, second >> 32]

    def word(self):
        a, b, c, d = self.state
        self.state = [a ^ b ^ d, a ^ b ^ c, (a ^ c ^ b << 9) % 2**32, rotate(b ^ d, 11)]
        return (rotate((a + d) % 2**32, 7) + a) % 2**32

    def uniform(self):
        return ((self.word() << 32 | self.word()) >> 11) / 2**53

    def below(self, n):
        while (product := self.word() * n) % 2**32 < 2**32 % n:
            pass
        return product >> 32

    def normal(self):
        while True:
            u, v = 2 * self.uniform() - 1, 2 * self.uniform() - 1
            if 0 < (radius := u * u + v * v) < 1:
                return u * math.sqrt(-2 * math.log(radius) / radius)

    def permutation(self, n):
        order = list(range(n))
        for i in range(1, n):
            j = self.below(i + 1)
            order[i], order[j] = order[j], order[i]
        return order


def first_values(seed, index):
    """Each list comes from a fresh stream."""

    def six(draw):
        stream = Stream(seed, index)
        return [draw(stream) for _ in range(6)]

    return {
        "seed": seed,
        "index": index,
        "derived_seed": derived_seed(seed, index),
        "word": six(Stream.word),
        "uniform": six(Stream.uniform),
        "below_3000000000": six(lambda stream: stream.below(3_000_000_000)),
        "normal": six(lambda stream: round(stream.normal(), 14)),
        "permutation": Stream(seed, index).permutation(12),
    }


if __name__ == "__main__":
    streams = [first_values(*pair) for pair in [(0, 0), (1, 0), (1, 1), (2**53 - 1, 2**40)]]
    print('{"streams": [\n ' + ",\n ".join(map(json.dumps, streams)) + "\n]}")
