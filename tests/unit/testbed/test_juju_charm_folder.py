"""The stand-in unpacks a charm as Juju does."""

import zipfile

from tests.testbed.juju.agent.charm_folder import unpack


def test_the_folder_names_the_revision_which_charmhelpers_reads(tmp_path):
    archive, folder = tmp_path / 'a.charm', tmp_path / 'charm'
    (tmp_path / 'state').mkdir()
    with zipfile.ZipFile(archive, 'w') as charm:
        charm.writestr('metadata.yaml', 'name: web-2')
    for revision in ('0', '1'):
        unpack(archive, folder, f'local:web-2-{revision}')
        assert (folder / 'revision').read_text() == revision
