import importlib
import pathlib

import pytest

SOURCE = pathlib.Path(__file__).parents[3] / 'charm/cluster-kicker/src'

# Add the folder to the path only briefly, or its charm.py would shadow every other charm's.
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(SOURCE)
    importlib.import_module('cluster_kicker')
