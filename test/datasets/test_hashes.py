import cv2
import imagehash
import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.datasets import field

from uav_domain_experts.datasets.hashes import HashIndex, distance, find_duplicates, nearest, phash

CENTRE = 0xC3A5_96F0_0F69_5A3C
clustered = st.lists(
    st.sets(st.integers(0, 63), max_size=6).map(lambda bits: CENTRE ^ sum(1 << b for b in bits)),
    max_size=40,
)


@pytest.mark.parametrize("seed", range(8))
def test_the_hash_is_imagehashs(seed):
    grey = field(seed, 97 + 100 * seed, 61)
    colour = np.dstack([field(seed + shift, 320, 200) for shift in (0, 10, 20)])
    for image in (grey, colour, colour[::2, ::3], np.full((40, 40), 30 * seed, np.uint8)):
        rgb = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        assert f"{phash(image):016x}" == str(imagehash.phash(PIL.Image.fromarray(rgb)))


def test_sixteen_bit_counts_hash_like_the_picture_they_hold():
    assert distance(phash(field().astype(np.uint16) * 3 + 7000), phash(field())) <= 4


@given(clustered, clustered, st.integers(0, 8))
def test_the_index_finds_what_comparing_every_pair_finds(queries, references, limit):
    index = HashIndex(limit)
    for position, value in enumerate(references):
        index.add(value, position)
    for query, best in zip(queries, nearest(queries, references, limit), strict=True):
        near = {
            i: distance(query, r) for i, r in enumerate(references) if distance(query, r) <= limit
        }
        assert sorted(index.near(query)) == sorted(near)
        assert near.get(best) == min(near.values(), default=None)


@given(clustered)
def test_kept_hashes_are_apart_and_every_other_is_near_a_kept_one(hashes):
    originals = list(find_duplicates(hashes))
    kept = [value for value, original in zip(hashes, originals, strict=True) if original is None]
    assert all(distance(a, b) >= 5 for i, a in enumerate(kept) for b in kept[:i])
    for value, original in zip(hashes, originals, strict=True):
        if original is not None:
            assert originals[original] is None
            assert distance(value, hashes[original]) < 5


def test_a_slow_pan_does_not_chain_into_one_frame():
    pan = [(1 << bits) - 1 for bits in range(12)]
    assert list(find_duplicates(pan)) == [None, 0, 0, 0, 0, None, 5, 5, 5, 5, None, 10]
