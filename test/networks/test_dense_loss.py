import pytest
from support.training import torch
from torchvision.ops import box_iou, generalized_box_iou

from uav_domain_experts.networks.base import Targets
from uav_domain_experts.networks.dense_loss import dense_loss, imitation_loss, overlaps

STRIDE = 8


def targets_of(boxes, class_ids, ignored=()):
    is_ignored = torch.tensor([[row in ignored for row in range(len(boxes))]])
    return Targets(
        torch.tensor([boxes]).float(), torch.tensor([class_ids]), ~is_ignored, is_ignored
    )


def blank():
    """A map of 8 by 8 cells and two classes, each cell with an unsure 16-pixel box."""
    cell = torch.tensor([-2.0, -2, -8, -8, 8, 8])
    return cell[None, :, None, None].repeat(1, 1, 8, 8).requires_grad_()


def descend(loss_of):
    predictions = blank()
    optimiser = torch.optim.Adam([predictions], 0.3)
    for step in range(150):
        optimiser.param_groups[0]["lr"] = 0.3 * (1 - step / 150)
        optimiser.zero_grad()
        loss_of(predictions).backward()
        optimiser.step()
    return predictions.detach()[0]


def test_overlaps_are_torchvisions():
    corners = torch.rand(2, 50, 2, 2, generator=torch.Generator().manual_seed(0)) * 30
    first, second = corners.sort(dim=2).values.flatten(2)
    iou, giou = overlaps(first, second)
    assert torch.allclose(iou, box_iou(first, second).diag(), atol=1e-6)
    assert torch.allclose(giou, generalized_box_iou(first, second).diag(), atol=1e-6)


@pytest.mark.parametrize(
    "boxes",
    [
        [[5, 9, 25, 21], [40, 30, 52, 60]],
        [[20, 20, 30, 34], [27, 21, 38, 35]],
        [[0, 0, 4, 5], [58, 57, 64, 64]],
    ],
    ids=["apart", "touching", "tiny in the corners"],
)
def test_the_least_loss_is_at_the_labels(boxes):
    best = descend(lambda predictions: dense_loss(predictions, targets_of(boxes, [0, 1]), STRIDE))
    for class_id, box in enumerate(boxes):
        row, column = divmod(int(best[class_id].argmax()), 8)
        centre = (torch.tensor([column, row, column, row]) + 0.5) * STRIDE
        assert (best[2:, row, column] + centre).tolist() == pytest.approx(box, abs=0.5)
        assert best[class_id].max().sigmoid() > 0.7
        assert (best[class_id] > -2).sum() <= 7


def test_a_region_to_ignore_teaches_nothing_but_the_objects_in_it():
    predictions = blank()
    targets = targets_of([[0, 0, 32, 64], [8, 8, 24, 24]], [0, 1], ignored=[0])
    dense_loss(predictions, targets, STRIDE).backward()
    slope = predictions.grad[0]
    assert not slope[0, :, :4].any()
    assert (slope[:2, :, 4:] > 0).all()
    assert slope[1, 1:3, 1:3].min() < 0


def test_the_least_imitation_loss_is_at_the_teachers_map():
    taught = blank().detach()
    taught[0, :, 3, 4] = torch.tensor([1.5, -2, -5, -3, 12, 9])
    best = descend(lambda predictions: imitation_loss(predictions, taught))
    assert best[:, 3, 4].tolist() == pytest.approx(taught[0, :, 3, 4].tolist(), abs=0.3)
