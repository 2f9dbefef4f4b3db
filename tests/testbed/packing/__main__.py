"""Pack every charm under charm/ into dist/, or the folders named, and print each one's path."""

import shutil
import sys

from tests.testbed.host import CHECKOUT, BedError, become_root, say
from tests.testbed.packing import pack, pack_for_ubuntu, shipped_charms


def main() -> None:
    if folders := sys.argv[1:]:
        print(*map(pack, folders), sep='\n')
        return
    output = CHECKOUT / 'dist'
    output.mkdir(exist_ok=True)
    if shutil.which('charmcraft'):
        for project in shipped_charms().values():
            print(*pack_for_ubuntu(project, output), sep='\n')
        return
    become_root()
    say('charmcraft is not installed, so these charms are built on Debian, for the test bed.')
    say('For Ubuntu machines, run `sudo snap install charmcraft --classic` and pack again.')
    for name, project in shipped_charms().items():
        print(shutil.copy(pack(project), output / f'{name}_testbed.charm'))


if __name__ == '__main__':
    try:
        main()
    except BedError as error:
        sys.exit(str(error))
