import pytest


@pytest.fixture
def peer():
    """A node of this process, which starts ours in others and talks to them over DDS."""
    from uav_domain_experts.ros.local import Peer

    with Peer() as peer:
        yield peer
