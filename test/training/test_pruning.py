"""Starting a narrow network from a wide one."""

from support.training import tiny_run, torch

from uav_domain_experts.training.pruning import _most_telling


def test_a_channel_that_repeats_another_or_goes_unread_is_dropped():
    a, b, c = torch.randn(3, 500, generator=torch.Generator().manual_seed(0))
    samples = torch.stack([a, 2 * a, 9 * b, 0.1 * c], dim=1)
    reader = torch.tensor([[1.0, 1, 0, 1]])[..., None, None]
    assert set(_most_telling(samples, reader, 2).tolist()) in ({0, 3}, {1, 3})


def test_a_pruned_network_sees_much_as_its_parent_does_in_other_frames(conflict, tmp_path):
    model = {"variant": "medium", "start_from": "thermal-large"}
    run = tiny_run(conflict, tmp_path, model=model)
    pupil, parent = run.network.eval(), run.parents.start.network.eval()
    _, images = next(run.reader.batches(run.parts.validation))
    with torch.no_grad():
        own, wanted = (each.features(images.float()) for each in (pupil, parent))
    errors = [float((a - b).var() / b.var()) for a, b in zip(own, wanted, strict=True)]
    assert max(errors) < 0.3, errors
    sizes = [sum(p.numel() for p in each.parameters()) for each in (pupil, parent)]
    assert sizes[0] < sizes[1] / 2
