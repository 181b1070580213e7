"""How long 100,000 perceptual hashes take to de-duplicate. The target is under 10 s.

Hashing the images is not counted. The first 3,000 of each set are also de-duplicated by comparing
with every kept hash, which checks the answer.
"""

import time

import numpy as np

from uav_domain_experts.datasets.hashes import MAX_DISTANCE, distance, find_duplicates

COUNT = 100_000
CHECKED = 3_000
TARGET_S = 10

random = np.random.default_rng(0)


def from_scores(scores: np.ndarray) -> list[int]:
    """As in a real hash, the bits say which of 64 coefficients lie above their median."""
    bits = scores > np.median(scores, axis=1, keepdims=True)
    return np.packbits(bits, axis=1).view(np.uint64).ravel().tolist()


def photos() -> list[int]:
    return from_scores(random.normal(size=(COUNT, 64)))


def video() -> list[int]:
    """Ten flights over which the view drifts."""
    flights = random.normal(size=(10, COUNT // 10, 64))
    for frame in range(1, COUNT // 10):
        flights[:, frame] = 0.998 * flights[:, frame - 1] + 0.063 * flights[:, frame]
    return from_scores(flights.reshape(COUNT, 64))


def one_view(noise: float) -> list[int]:
    return from_scores(random.normal(size=64) + noise * random.normal(size=(COUNT, 64)))


def kept_by_every_pair(hashes: list[int]) -> list[int]:
    kept: list[int] = []
    for value in hashes:
        if all(distance(value, other) > MAX_DISTANCE for other in kept):
            kept.append(value)
    return kept


def main() -> None:
    sets = {
        "unrelated photos": photos(),
        "video, ten flights": video(),
        "a steady hover": one_view(0.1),
        "a hover over rough water": one_view(0.4),
        "a hover, hardly alike": one_view(0.7),
        "one frame, repeated": one_view(0),
    }
    slowest_s = 0.0
    for name, hashes in sets.items():
        start = time.perf_counter()
        originals = list(find_duplicates(hashes))
        elapsed_s = time.perf_counter() - start
        slowest_s = max(slowest_s, elapsed_s)
        kept = [value for value, of in zip(hashes[:CHECKED], originals, strict=False) if of is None]
        if kept != kept_by_every_pair(hashes[:CHECKED]):
            raise SystemExit(f"{name}: the index and the plain loop disagree")
        print(f"{name:26}{elapsed_s:6.2f} s, {originals.count(None):7,} of {COUNT:,} kept")
    print(f"slowest: {slowest_s:.2f} s (target: under {TARGET_S} s)")


if __name__ == "__main__":
    main()
