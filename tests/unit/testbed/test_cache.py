"""The test bed's cache: a stale or half-built item would make every other test mislead."""

import subprocess
import sys

import pytest

from tests.testbed.cache import KEPT_VERSIONS, cached
from tests.testbed.host import CHECKOUT


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))


def build(folder):
    (folder / 'product').touch(exist_ok=False)


def test_inputs_count_by_content_and_not_by_place(tmp_path):
    for clone in 'a', 'b':
        (tmp_path / clone).mkdir()
        (tmp_path / clone / 'source').write_text('one')
    first = cached('item', [tmp_path / 'a'], build)
    assert cached('item', [tmp_path / 'b'], pytest.fail) == first

    (tmp_path / 'b/source').write_text('two')
    assert cached('item', [tmp_path / 'b'], build) != first


def test_an_interrupted_build_starts_again_from_nothing():
    def interrupted(folder):
        (folder / 'debris').touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached('item', [], interrupted)
    assert [file.name for file in cached('item', [], build).iterdir()] == ['product']


def test_old_items_are_pruned_unless_in_use():
    in_use = cached('item', ['in use'], build)
    finished = 'from tests.testbed.cache import cached; cached("item", ["old"], lambda _: None)'
    subprocess.run([sys.executable, '-c', finished], cwd=CHECKOUT, check=True)

    recent = {cached('item', [str(version)], build) for version in range(KEPT_VERSIONS)}

    assert {item for item in in_use.parent.iterdir() if item.is_dir()} == {in_use, *recent}
