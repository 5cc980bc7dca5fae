import numpy as np

from focusgs_core.cli.demo import Arguments
from focusgs_core.sources.street import StreetSource
from focusgs_core.sources.street.layout.things import holds


def test_the_demos_camera_passes_through_nothing():
    demo = Arguments()
    source = StreetSource(demo.seed, size=(8, 16))
    across_both_lanes = np.array([[1.5, y, 1.6, 1] for y in np.linspace(-3.5, 3.5, 8)])
    for index in range(demo.max_frames):
        frame = source[index]
        things = source.street.things((frame.stamp_ns - source[0].stamp_ns) / 1e9)[1:]
        assert not holds(things, (across_both_lanes @ frame.vehicle_to_world.T)[:, :3], 1.5).any()
