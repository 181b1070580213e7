import numpy as np
import pytest
from support.rays import camera_rays

from uav_domain_experts.core import geometry
from uav_domain_experts.core.errors import SettingError
from uav_domain_experts.datasets.store import Dataset
from uav_domain_experts.evaluation.simulated import write_mission_dataset
from uav_domain_experts.messages.images import decode_image
from uav_domain_experts.sources.bags import Bag
from uav_domain_experts.sources.simulator import Mission, Pose
from uav_domain_experts.sources.simulator.ground import PAVEMENT_EDGE_M
from uav_domain_experts.sources.simulator.world import Placement, World, place
from uav_domain_experts.telemetry.sun import is_night


@pytest.fixture(scope="module")
def mission():
    return Mission(rate_hz=1)


def on_the_ground(pose, pixels):
    orientation = geometry.camera_orientation(pose.pitch_deg, 0, pose.heading_deg)
    rays = camera_rays(Mission.camera, orientation, pixels)
    return geometry.ground_offsets_m(rays, pose.altitude_m) + np.array([pose.north_m, pose.east_m])


def test_a_seed_fixes_every_pixel_and_another_seed_is_another_world(mission):
    image = mission.image(7)
    assert (image.shape, image.dtype) == ((512, 640), np.uint8)
    mission.image(3)
    assert np.array_equal(mission.image(7), image)
    assert np.array_equal(Mission(rate_hz=1).frame(7).frame.image, image)
    assert len(Mission(1).world.bodies) != len(mission.world.bodies)


@pytest.mark.parametrize("seed", range(3))
def test_the_flight_crosses_the_domains_with_objects_always_in_view(seed):
    mission = Mission(seed, rate_hz=2)
    states = [mission.state(index) for index in range(len(mission))]
    assert (states[0].altitude_m, states[-1].altitude_m) == pytest.approx((60, 130), abs=1.5)
    pitches = [state.pitch_deg for state in states]
    assert (min(pitches), max(pitches)) == (30, 90)
    classes = [mission.objects(index).class_ids for index in range(len(mission))]
    assert min(map(len, classes)) >= 3
    assert set(np.concatenate(classes)) == {0, 1, 2, 3}


@pytest.mark.parametrize("night", [True, False])
def test_the_sun_agrees_with_the_light(night):
    state = Mission(night=night).state(0)
    assert is_night(state.latitude_deg, state.longitude_deg, state.utc_ns) is state.night is night


def test_boxes_cast_back_onto_the_true_positions(mission):
    objects, pose = mission.objects(13), mission.route(13)
    assert pose.pitch_deg == 90
    inside = ((objects.xyxy > 0) & (objects.xyxy < [640, 512] * 2)).all(axis=1)
    centres = (objects.xyxy[:, :2] + objects.xyxy[:, 2:]) / 2
    errors_m = np.linalg.norm(on_the_ground(pose, centres) - objects.north_east_m, axis=1)
    assert inside.sum() >= 5
    assert errors_m[inside].max() < 0.4


@pytest.mark.parametrize("pose", [Pose(-100, 0, 60, 30, 0), Pose(30, 35, 80, 60, 230)])
def test_a_person_is_drawn_upright_inside_their_box(pose):
    world = World([place("person", Placement(0, 0), np.random.default_rng(0), night=True)])
    simulated = Mission(route=lambda _: pose, world=world).frame(0)
    ((left, top, right, bottom),) = simulated.objects.xyxy
    rows, columns = np.nonzero(simulated.frame.image > 200)
    hot = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
    assert hot == pytest.approx((left, top, right, bottom), abs=2.5)
    assert bottom - top > 1.2 * (right - left)
    assert on_the_ground(pose, [(left + right) / 2, bottom]) == pytest.approx([0, 0], abs=0.5)


def test_the_ground_is_drawn_where_rays_meet_it():
    pose = Pose(300, -70, 100, 60, 75)
    image = Mission(route=lambda _: pose, world=World([])).image(0)
    pixels = np.moveaxis(np.mgrid[:512, :640][::-1], 0, -1) + 0.5
    beyond_kerb_m = -PAVEMENT_EDGE_M - on_the_ground(pose, pixels)[..., 1]
    kerb, lawn = (np.median(image[np.abs(beyond_kerb_m - off) < 0.05]) for off in (0, 0.3))
    assert kerb > lawn + 40


def test_an_object_keeps_its_identity_as_it_moves(mission):
    before, after = mission.objects(12), mission.objects(13)
    _, first, second = np.intersect1d(before.identities, after.identities, return_indices=True)
    moved_m = np.linalg.norm(before.north_east_m[first] - after.north_east_m[second], axis=1)
    assert np.array_equal(before.class_ids[first], after.class_ids[second])
    assert moved_m.min() == 0
    assert 1 <= moved_m.max() <= 6


def test_the_bag_and_the_dataset_hold_the_same_flight(tmp_path):
    mission = Mission(rate_hz=0.1)
    mission.write_bag(tmp_path / "bag")
    write_mission_dataset(mission, tmp_path / "dataset")
    arrivals = [message.arrival_ns for message in mission.messages()]
    assert arrivals == sorted(arrivals)
    with Bag(tmp_path / "bag") as bag:
        images = [decode_image(each.message) for each in bag.messages(["/image"])]
    dataset = Dataset.open(tmp_path / "dataset")
    for image, record, simulated in zip(images, dataset.records, mission.frames(), strict=True):
        assert np.array_equal(image, simulated.frame.image)
        assert np.abs(dataset.read_image(record).astype(int) - image).mean() < 2
        assert record.stamp_ns == simulated.frame.stamp_ns
        assert record.object_count == len(simulated.objects.xyxy)


def test_a_mission_of_no_length_is_refused():
    with pytest.raises(SettingError, match="duration"):
        Mission(duration_s=0)
