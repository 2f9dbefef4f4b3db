import importlib
import pathlib

import pytest

SOURCE = pathlib.Path(__file__).parents[3] / 'charm/status-kicker/src'

# Left on the path, that folder's charm.py would shadow every other charm's.
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(SOURCE)
    importlib.import_module('status_kicker')
