import numpy as np
import pytest
import torch
from support.gpu import CUDAGraph

from uav_domain_experts.core.errors import ModelError
from uav_domain_experts.core.tensors import (
    AnchorsDecoder,
    BoxesDecoder,
    Columns,
    DenseDecoder,
    QueriesDecoder,
)
from uav_domain_experts.inference.backends.gpu.selection import Selection
from uav_domain_experts.inference.decode import candidates
from uav_domain_experts.inference.tables import MAX_CANDIDATES

ROWS, CLASSES, SIZE = 9000, 3, (640, 512)
RANDOM = np.random.default_rng(0)


def values(*shape):
    return RANDOM.normal(-2, 2, shape).astype(np.float32)


def packed(first):
    return {"boxes": Columns(tensor="all"), "scores": Columns(tensor="all", first=first)}


CASES = {
    "dense": (DenseDecoder(stride=8), {"predictions": values(1, 7, 64, 80)}),
    "few cells": (DenseDecoder(stride=32), {"predictions": values(1, 7, 4, 5)}),
    "transposed": (
        AnchorsDecoder(**packed(4), transposed=True, box_format="cxcywh"),
        {"all": RANDOM.random((1, 7, ROWS), np.float32)},
    ),
    "objectness": (
        AnchorsDecoder(
            **packed(5), objectness=Columns(tensor="all", first=4), activation="sigmoid"
        ),
        {"all": values(1, ROWS, 8)},
    ),
    "skipped classes": (
        AnchorsDecoder(**packed(4), activation="sigmoid", skipped_classes=(0, 2)),
        {"all": values(1, ROWS, 9)},
    ),
    "softmax": (
        AnchorsDecoder(activation="softmax", multi_label=True, skipped_classes=(1,)),
        {"boxes": values(1, ROWS, 4), "scores": values(1, ROWS, 5)},
    ),
    "queries": (
        QueriesDecoder(activation="sigmoid", multi_label=True, box_unit="fractions"),
        {"boxes": values(1, 300, 4), "scores": values(1, 300, 3)},
    ),
    "finished": (
        BoxesDecoder(max_rows=50),
        {"boxes": values(50, 4), "scores": RANDOM.random(50), "classes": np.arange(50)[None] % 3},
    ),
}


def on_device(decoder, outputs, threshold):
    selection = Selection(decoder, CLASSES, torch.device("cpu"))
    tensors = {name: torch.from_numpy(output) for name, output in outputs.items()}
    with CUDAGraph():
        tables = selection(tensors)
    assert all(len(table) <= MAX_CANDIDATES + 1 for table in tables.values())
    arrays = {name: table.numpy() for name, table in tables.items()}
    return candidates(arrays, selection.decoder, CLASSES, threshold, SIZE)


def in_order(found):
    rows = np.column_stack([found.class_ids, found.xyxy, found.scores])
    return rows[np.lexsort(rows.T[::-1])]


@pytest.mark.parametrize("threshold", [0, 0.3, 0.9, 1])
@pytest.mark.parametrize("case", CASES)
def test_the_device_picks_what_the_host_would(case, threshold):
    decoder, outputs = CASES[case]
    wanted = candidates(outputs, decoder, CLASSES, threshold, SIZE)
    found = on_device(decoder, outputs, threshold)
    assert found.capped == wanted.capped
    np.testing.assert_allclose(in_order(found), in_order(wanted), atol=1e-5)


@pytest.mark.parametrize(
    ("case", "index", "value"),
    [
        ("dense", (0, 1, 9, 9), np.nan),
        ("dense", (0, 1, 9, 9), np.inf),
        ("dense", (0, 6, 9, 9), np.inf),
        ("transposed", (0, 5, 77), np.nan),
    ],
)
def test_an_overflow_is_an_error_and_not_an_empty_result(case, index, value):
    decoder, outputs = CASES[case]
    ((name, output),) = outputs.items()
    output = output.copy()
    output[index] = value
    with pytest.raises(ModelError, match="not finite"):
        on_device(decoder, {name: output}, 0.99)
