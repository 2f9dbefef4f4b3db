import pytest

from .rig import Rig


@pytest.fixture
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp('m')) as rig:  # Short, for the socket's sake.
        yield rig
