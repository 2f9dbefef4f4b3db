"""Play a scene in a temporary model, printing each status change with the time since its cause."""

import argparse
import importlib
import logging
import pkgutil
import sys

import jubilant

from tests.demo import scenes
from tests.demo.stage import Stage
from tests.integration.cluster import MODEL_CONFIG, WAIT_TIMEOUT


def main() -> None:
    names = sorted(module.name for module in pkgutil.iter_modules(scenes.__path__))
    parser = argparse.ArgumentParser(prog='python -m tests.demo', description=__doc__)
    parser.add_argument('scene', nargs='?', default='cluster', choices=names)
    scene = importlib.import_module(f'{scenes.__name__}.{parser.parse_args().scene}')
    logging.getLogger('jubilant').addHandler(logging.NullHandler())
    with jubilant.temp_model(config=MODEL_CONFIG) as juju:
        juju.wait_timeout = WAIT_TIMEOUT
        stage = Stage(juju)
        stage.title(str(scene.__doc__).splitlines()[0])
        stage.say('update-status comes every 60 minutes. Times are counted from each cause.')
        scene.play(stage)


if __name__ == '__main__':
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
    except (TimeoutError, jubilant.WaitError, jubilant.CLIError) as error:
        sys.exit(f'demo: {error}')
