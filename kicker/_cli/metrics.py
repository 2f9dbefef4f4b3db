"""`kicker metrics`. The text is made here, so that a daemon which serves none pays nothing."""

from __future__ import annotations

from argparse import Namespace

from .._protocol import control
from .._protocol.metrics import MISSING_EXTRA
from . import units
from .errors import CommandError, Exit
from .output import Output


def metrics(options: Namespace, output: Output) -> Exit:
    paths = units.choose(options)
    try:
        from .._protocol.exposition import Exposition
    except ImportError:
        units.hand_over(paths, 'prometheus_client', options, 'metrics')
        raise CommandError(f'cannot print metrics: {MISSING_EXTRA}') from None
    try:
        report = control.ask(paths, {'do': 'report', 'figures': True})
    except control.NoAnswerError as error:
        raise CommandError(str(error), Exit.DAEMON_DOWN) from None
    if 'figures' not in report or 'services' not in report['figures']:
        units.hand_over(paths, 'prometheus_client', options, 'metrics')
        raise CommandError(f'cannot print metrics: the charm of {paths.unit} is too old for them')
    exposition = Exposition(report['figures'])
    samples = [
        {'name': sample.name, 'labels': sample.labels, 'value': float(sample.value)}
        for metric in exposition.collect()
        for sample in metric.samples
    ]
    fields = {'unit': paths.unit, 'port': report.get('metrics_port'), 'samples': samples}
    output.write(fields, exposition.text().decode().rstrip('\n'))
    return Exit.OK
