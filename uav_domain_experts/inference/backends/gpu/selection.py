"""Picking the best candidates on the device, so that little has to come back to the host.

A CUDA graph needs fixed shapes, so the number of rows is fixed and the host applies the threshold.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from uav_domain_experts.core.tensors import (
    AnchorsDecoder,
    BoxesDecoder,
    ClassScoresDecoder,
    Columns,
    Decoder,
    DenseDecoder,
)
from uav_domain_experts.inference.tables import MAX_CANDIDATES

_ROWS = MAX_CANDIDATES + 1
"""The one more tells the host that some were left out."""

_TABLE = "candidates"
_TABLE_DECODER = BoxesDecoder(
    boxes=Columns(tensor=_TABLE),
    scores=Columns(tensor=_TABLE, first=4),
    classes=Columns(tensor=_TABLE, first=5),
)


class Selection:
    """Turns a model's outputs into short float32 tables, which `decoder` reads."""

    def __init__(self, decoder: Decoder, class_count: int, device: torch.device) -> None:
        self._source, self._class_count = decoder, class_count
        self.decoder: Decoder = _TABLE_DECODER
        if not isinstance(decoder, DenseDecoder):
            self.decoder = decoder.model_copy(update={"transposed": False})
            numbers = range(class_count + len(decoder.skipped_classes))
            self._named = torch.tensor(
                [number not in decoder.skipped_classes for number in numbers], device=device
            )

    def __call__(self, outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        decoder = self._source
        if isinstance(decoder, DenseDecoder):
            return {_TABLE: self._dense(outputs[decoder.tensor].float(), decoder.stride)}
        rows = outputs[decoder.boxes.tensor].shape[-1 if decoder.transposed else -2]
        parts = (part for _, part in decoder if isinstance(part, Columns))
        tables = {
            part.tensor: _table(outputs[part.tensor], rows, decoder.transposed) for part in parts
        }
        if isinstance(decoder, BoxesDecoder) or rows <= _ROWS:
            return tables
        # To topk a NaN is the greatest of all, so it reaches the host and is reported there.
        best = self._row_scores(tables, decoder).topk(_ROWS, sorted=False).indices
        return {name: table.index_select(0, best) for name, table in tables.items()}

    def _dense(self, tensor: Tensor, stride: int) -> Tensor:
        cells = tensor.reshape(self._class_count + 4, tensor.shape[2] * tensor.shape[3])
        logits = cells[: self._class_count].flatten()
        best, picked = logits.topk(min(_ROWS, len(logits)), sorted=False)
        class_ids, cell = picked // cells.shape[1], picked % cells.shape[1]
        row, column = cell // tensor.shape[3], cell % tensor.shape[3]
        centres = (torch.stack([column, row, column, row]) + 0.5) * stride
        xyxy = centres + cells[self._class_count :].index_select(1, cell)
        scores = best.sigmoid() + 0 * cells.sum()  # NaN, unless the whole map is finite.
        return torch.stack([*xyxy, scores, class_ids.float()], dim=1)

    def _row_scores(self, tables: Mapping[str, Tensor], decoder: ClassScoresDecoder) -> Tensor:
        """The score of the best box that each row gives."""
        count, softmax = len(self._named), decoder.activation == "softmax"
        scores = _columns(tables, decoder.scores, count + softmax)
        if decoder.activation != "none":
            scores = scores.softmax(dim=1)[:, :count] if softmax else scores.sigmoid()
        best = (scores * self._named).amax(dim=1)
        if not decoder.multi_label:
            best = best * (best >= scores.amax(dim=1))
        if isinstance(decoder, AnchorsDecoder) and decoder.objectness:
            weights = _columns(tables, decoder.objectness, 1)[:, 0]
            best = best * (weights if decoder.activation == "none" else weights.sigmoid())
        return best


def _table(output: Tensor, rows: int, transposed: bool) -> Tensor:
    table = output.reshape(-1, rows).T if transposed else output.reshape(rows, -1)
    return table.float().contiguous()


def _columns(tables: Mapping[str, Tensor], part: Columns, width: int) -> Tensor:
    return tables[part.tensor][:, part.first : part.first + width]
