import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hxman import HammingIndex, HxmanError
from hxman.core.features import Coded
from hxman.hamming import plain, threads
from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.buckets import Buckets
from hxman.hamming.search import Searchable, pair_cosines
from hxman.util import environment
from hxman.util.arrays import pack_signs, quantise, restore, unit


def bits_of(codes):
    return np.unpackbits(codes, axis=1, bitorder="little")


def brute_distances(queries, codes):
    return (bits_of(queries)[:, None] != bits_of(codes)).sum(axis=2)


@st.composite
def problems(draw):
    """Sizes around the block's edges; few distinct byte values, so that ties abound."""
    size = draw(st.sampled_from([1, 2, 3, 7, 8, 9, 16, 32, 33, 130]))
    count = draw(st.sampled_from([0, 1, 5, 255, 256, 257, 3100]))
    random, values = (
        np.random.default_rng(draw(st.integers(0, 999))),
        draw(st.sampled_from([2, 256])),
    )
    return [random.integers(values, size=(n, size), dtype=np.uint8) for n in (count, 3)]


@pytest.fixture(autouse=True, scope="module")
def _split_every_scan_between_threads():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "_BYTES_PER_THREAD", 1)
        patch.setattr(environment, "cores", lambda: 3)
        yield


@given(problems(), st.sampled_from([1, 2, 10, 1500]), st.integers(1, 4))
def test_search_equals_a_stable_sort_of_all_distances(problem, k, additions):
    codes, queries = problem
    index = HammingIndex(8 * codes.shape[1])
    for part in np.array_split(codes, additions):
        index.add(part)
    distances, ids = index.search(queries, k)

    expected = brute_distances(queries, codes)
    order = np.argsort(expected, axis=1, kind="stable")[:, :k]
    found = order.shape[1]
    assert index.ntotal == len(codes)
    np.testing.assert_array_equal(ids[:, :found], order)
    np.testing.assert_array_equal(distances[:, :found], np.take_along_axis(expected, order, 1))
    assert (ids[:, found:] == -1).all()


@given(problems(), st.floats(0, 0.7))
def test_range_search_finds_all_below_the_radius(problem, share):
    codes, queries = problem
    index = HammingIndex(8 * codes.shape[1])
    index.add(codes)
    radius = round(share * index.bits)
    limits, distances, ids = index.range_search(queries, radius)
    for q, row in enumerate(brute_distances(queries, codes)):
        own = slice(limits[q], limits[q + 1])
        expected = sorted((distance, i) for i, distance in enumerate(row) if distance < radius)
        assert list(zip(distances[own], ids[own], strict=True)) == expected


@given(problems())
def test_distance_matrix_and_subsets(problem):
    codes, queries = problem
    expected, allowed = brute_distances(queries, codes), np.arange(len(codes)) % 3 == 1
    np.testing.assert_array_equal(CodeBlocks.of(codes).distances(queries), expected)
    for row, ids in zip(
        expected, CodeBlocks.of(codes).nearest(queries, 7, allowed)[1], strict=True
    ):
        order = np.argsort(row, kind="stable")
        np.testing.assert_array_equal(ids[ids >= 0], order[allowed[order]][:7])


@given(problems())
def test_asymmetric_scan_finds_the_largest_products(problem):
    codes, _ = problem
    weights = np.random.default_rng(0).normal(size=(2, 8 * codes.shape[1]))
    products = weights @ (2.0 * bits_of(codes) - 1).T
    for row, ids in zip(products, CodeBlocks.of(codes).best_aligned(weights, 9), strict=True):
        rounding = 0.3 * codes.shape[1] ** 0.5
        np.testing.assert_allclose(np.sort(row[ids[ids >= 0]]), np.sort(row)[-9:], atol=rounding)


@pytest.mark.parametrize("bits", [16, 64, 200, 256])
def test_agrees_with_faiss(bits):
    codes, queries = np.split(
        pack_signs(np.random.default_rng(bits).normal(size=(20_020, bits))), [20_000]
    )
    ours, theirs = HammingIndex(bits), faiss.IndexBinaryFlat(bits)
    ours.add(codes)
    theirs.add(codes)
    distances = theirs.search(queries, 30)[0]
    np.testing.assert_array_equal(ours.search(queries, 30)[0], distances)
    radius = int(distances.max())
    (limits, _, ids), (their_limits, _, their_ids) = (
        i.range_search(queries, radius) for i in (ours, theirs)
    )
    np.testing.assert_array_equal(limits, their_limits)
    assert sorted(ids) == sorted(their_ids)


def test_padding_bits_do_not_count():
    index = HammingIndex(12)
    index.add(np.array([[0, 0xF1]], np.uint8))
    assert index.search(np.zeros((1, 2), np.uint8), 1)[0] == 1


def test_adding_while_searching_never_shows_an_unwritten_code():
    index, ones = HammingIndex(8), np.full((700, 1), 255, np.uint8)
    index.add(ones)

    def work(_):
        index.add(ones)
        return index.search(np.zeros((1, 1), np.uint8), 1)[0].item()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(100))) == {8}
    assert len(index) == 101 * 700


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: HammingIndex(0),
        lambda: HammingIndex(64).add(np.zeros((2, 7), np.uint8)),
        lambda: HammingIndex(64).add(np.zeros((2, 8))),
        lambda: HammingIndex(8).search(np.zeros((1, 1), np.uint8), 0),
        lambda: HammingIndex(8).range_search(np.zeros((1, 1), np.uint8), -1),
    ],
)
def test_misuse_is_explained(misuse):
    with pytest.raises(HxmanError, match="must be"):
        misuse()


def test_rescoring_a_shortlist_recovers_the_float_ranking():
    vectors = unit(np.random.default_rng(0).normal(size=(5000, 128)).astype(np.float32))
    vectors[4000] = vectors[7]
    codes, stored = pack_signs(vectors), quantise(vectors)
    query = Coded(codes, vectors, vectors, 1000).take(slice(7, 8))
    ranked = Searchable(CodeBlocks.of(codes), codes, stored).search(query, 10, "best")
    assert ranked.rows[:2].tolist() == [7, 4000]
    assert set(ranked.rows) == set(np.argsort(-restore(stored) @ vectors[7])[:10])
    np.testing.assert_allclose(ranked.scores, vectors[ranked.rows] @ vectors[7], atol=0.005)
    np.testing.assert_array_equal(
        ranked.distances, brute_distances(query.codes, codes[ranked.rows])[0]
    )


@given(st.sampled_from([3, 8, 12, 16]), st.sampled_from([1, 10, 700]), st.sampled_from([3, 256]))
def test_buckets_of_short_codes_answer_as_the_scan_does(bits, k, values):
    random = np.random.default_rng(k)
    codes, queries = (
        random.integers(values, size=(n, -(-bits // 8)), dtype="u1") for n in (600, 4)
    )
    np.testing.assert_array_equal(
        Buckets(codes).nearest(queries, k), CodeBlocks.of(codes).nearest(queries, k)
    )


def test_a_much_searched_index_of_short_codes_sees_later_additions():
    index, queries = HammingIndex(8), np.zeros((200, 1), np.uint8)
    for value, distance in (255, 8), (1, 1):
        index.add(np.full((300, 1), value, np.uint8))
        assert (index.search(queries, 1)[0] == distance).all()
        assert index._buckets


def test_a_subset_is_ids_or_a_mask():
    index, query = HammingIndex(16), np.zeros((1, 2), np.uint8)
    index.add(np.zeros((1000, 2), np.uint8))
    for among in [900, 7], np.isin(np.arange(1000), [7, 900]):
        assert index.search(query, 3, among=among)[1].tolist() == [[7, 900, -1]]
    assert index.search(query, 1, among=[])[1] == -1
    for among in [1000], [-1], [True], [0.5]:
        with pytest.raises(HxmanError, match="among must be"):
            index.search(query, 1, among=among)


@pytest.mark.parametrize("count", [0, 700])
def test_a_saved_index_opens_and_is_never_written_to(tmp_path, count):
    codes = np.random.default_rng(0).integers(256, size=(count + 9, 3), dtype=np.uint8)
    index, file = HammingIndex(20), tmp_path / "codes.hx"
    index.add(codes[:count])
    index.save(file)
    saved, opened = file.read_bytes(), HammingIndex.load(file)
    for one in index, opened:
        one.add(codes[count:])
    np.testing.assert_array_equal(opened.search(codes, 5), index.search(codes, 5))
    assert (opened.bits, file.read_bytes()) == (20, saved)

    for content, message in (
        (saved + b"x", "damaged"),
        (saved[:12] + b"\x09" + saved[13:], "format 9"),
    ):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(HxmanError, match=message):
            HammingIndex.load(tmp_path / "other")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 instruction sets")
@pytest.mark.parametrize("features", ["", "+avx2"])
def test_the_kernels_for_other_cpus(features, tmp_path):
    """With no features, `look_up` takes the portable form that Arm gets."""
    chosen = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    script = (
        "import test_hamming; [test_hamming.test_agrees_with_faiss(bits) for bits in (64, 200)]"
    )
    subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | chosen | {"NUMBA_CACHE_DIR": str(tmp_path)},
        cwd=os.path.dirname(__file__),
        check=True,
    )


def test_one_huge_dimension_does_not_coarsen_the_others():
    vectors = np.random.default_rng(0).normal(size=(50, 768)).astype(np.float32)
    vectors[:, 5] = 16
    assert np.linalg.norm(restore(quantise(vectors)) - unit(vectors), axis=1).max() < 0.012


@given(problems(), st.sampled_from([1, 10, 1500]), st.booleans())
def test_a_first_search_gives_exactly_what_later_ones_do(problem, k, is_restricted):
    codes, queries = problem
    random = np.random.default_rng(k)
    vectors = unit(random.normal(size=(len(codes) + 1, 300)).astype(np.float32))
    query = Coded(queries[:1], vectors[:1], random.normal(size=(1, 8 * codes.shape[1])), 20)
    allowed = random.random(len(codes)) < 0.5 if is_restricted else None
    rows = Searchable(CodeBlocks.of(codes), codes, quantise(vectors[1:]), allowed)
    for mode in ("best", "hamming") if len(codes) > 1 else ():
        plain._calls.clear()
        first = rows.search(query, k, mode)
        plain._calls.update(dict.fromkeys(plain._calls, plain.CALLS_OF_A_SEARCH))
        np.testing.assert_array_equal(first, rows.search(query, k, mode))


def test_a_process_that_lives_on_loads_its_kernels_unasked():
    script = """
import time, numpy, hxman
from hxman.hamming import plain
index = hxman.HammingIndex(8)
index.add(numpy.zeros((9, 1), "u1"))
index.search(numpy.zeros((1, 1), "u1"), 1)
while plain._calls[plain.cheapest] < plain.CALLS_OF_A_SEARCH:
    time.sleep(0.05)
assert plain.quickest(plain.cheapest, 1).signatures
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=200)


def test_pair_cosines_are_those_of_numpy():
    random = np.random.default_rng(0)
    vectors = random.integers(-127, 128, (50, 300), np.int8)
    pairs = random.integers(50, size=(200, 2))
    first, second = unit(vectors.astype(float))[pairs.T]
    np.testing.assert_allclose(pair_cosines(vectors, pairs), np.vecdot(first, second), atol=1e-6)
