import pytest

from focusgs_core.sources.clip_writer import write_clip
from focusgs_core.sources.street import StreetSource, standard_rig


@pytest.fixture(scope="session")
def make_clip(tmp_path_factory):
    """Generated frames 0.8 m apart, from two cameras, at the size of the preset `tiny`."""

    def make(frames, change=lambda frames: frames):
        folder = tmp_path_factory.mktemp("clip")
        street = StreetSource(0, frames, (56, 96), standard_rig()[:2], rate_hz=10)
        write_clip(change(list(street)), folder, 56, 96)
        return folder

    return make


@pytest.fixture(scope="session")
def clip(make_clip):
    return make_clip(2)
