"""Runs the code in the README, in docs/ and in the example charms' tests.

A page's Python blocks share a namespace, which starts with `ops` and `kicker`. Each charm that a
block defines is taken through hooks and kicks, and each `test_*` function is called. A block that
uses `self` at its top level is the body of a charm's `__init__`. YAML must be valid watches,
unless it is a charmcraft.yaml. In shell blocks, each `kicker` command must parse.

A comment on the line before a block changes that:

    <!-- test: module NAME -->     later blocks may import it
    <!-- test: excerpt PATH -->    it must be in that file, at any indentation
    <!-- test: syntax -->          it must only parse
"""

import ast
import os
import re
import shlex
import subprocess
import sys
import textwrap
import types
from pathlib import Path
from typing import NamedTuple

import ops
import pytest
import yaml
from ops import testing

import kicker
from kicker._cli import arguments
from kicker._watchfile.parser import parse_watches

CHECKOUT = Path(__file__).parents[2]
PAGES = sorted([*CHECKOUT.glob('*.md'), *CHECKOUT.glob('docs/**/*.md')])

_BLOCK = re.compile(
    r'^(?: *<!-- test: (?P<mark>[^\n]+?) -->\n)?(?P<indent> *)```(?P<language>\w*)\n'
    r'(?P<code>.*?)^(?P=indent)```$',
    re.MULTILINE | re.DOTALL,
)
_COMMAND = re.compile(r'(?:^(?:\$ )?|sudo |&& )kicker ([^\n|;&<>]*)', re.MULTILINE)

# What a charm in the docs may count on.
_META = {
    'name': 'app',
    'peers': {'cluster': {'interface': 'cluster'}},
    'provides': {'database': {'interface': 'database'}},
}
_CONFIG = {'options': {'port': {'type': 'int', 'default': 8080}}}

_FRAGMENT = """
class Fragment(ops.CharmBase):
    def __getattr__(self, name):  # Stands for the handlers that the block leaves out.
        if not name.startswith('_') or name.startswith(('__', '_0_kicker')):
            raise AttributeError(name)
        return self._handler

    def _handler(self, event=None):
        pass

    def __init__(self, framework):
        super().__init__(framework)
"""


class Block(NamedTuple):
    line: int
    language: str
    mark: str
    code: str


def blocks(text):
    for match in _BLOCK.finditer(text):
        line = text.count('\n', 0, match.start('code'))
        yield Block(line, match['language'], match['mark'] or '', textwrap.dedent(match['code']))


def check(page, monkeypatch):
    namespace = {'__name__': 'page', 'ops': ops, 'kicker': kicker}
    for block in blocks(page.read_text()):
        mark, _, subject = block.mark.partition(' ')
        assert mark in ('', 'module', 'excerpt', 'syntax'), f'{page}:{block.line}: unknown mark'
        if mark == 'excerpt':
            assert unindented(block.code) in unindented((CHECKOUT / subject).read_text())
        elif block.language == 'python' and mark == 'syntax':
            ast.parse(block.code)
        elif block.language == 'python' and mark == 'module':
            monkeypatch.setitem(sys.modules, subject, types.ModuleType(subject))
            sys.modules[subject].__file__ = str(page)  # Harness looks beside a charm's file.
            run_python(page, block, vars(sys.modules[subject]))
        elif block.language == 'python':
            run_python(page, block, namespace)
        elif block.language == 'yaml':
            if 'parts' not in yaml.safe_load(block.code) and mark != 'syntax':
                assert parse_watches(block.code)
        elif block.language in ('sh', 'shell', 'bash', 'console') and mark != 'syntax':
            for command in _COMMAND.findall(block.code):
                if command.split()[0] != '--version':  # It would end the process.
                    arguments.parse(shlex.split(command, comments=True), Path('/'))


def unindented(code):
    return '\n'.join(line.strip() for line in code.splitlines())


def run_python(page, block, namespace):
    # Tracebacks then point into the page.
    tree = ast.increment_lineno(ast.parse(block.code), block.line)
    loose = [node for node in tree.body if not isinstance(node, ast.ClassDef | ast.FunctionDef)]
    if any(getattr(node, 'id', '') == 'self' for top in loose for node in ast.walk(top)):
        body, tree = tree.body, ast.parse(_FRAGMENT)
        tree.body[0].body[-1].body += body
    exec(compile(tree, str(page), 'exec'), namespace)
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and issubclass(namespace[node.name], ops.CharmBase):
            exercise(namespace[node.name])
        elif isinstance(node, ast.FunctionDef) and node.name.startswith('test_'):
            namespace[node.name]()


def exercise(charm):
    ctx = testing.Context(charm, meta=_META, config=_CONFIG)
    state = testing.State(leader=True, relations=[testing.Relation('database')])
    with kicker.testing.Daemon(ctx) as daemon:
        for hook in ctx.on.install, ctx.on.config_changed, ctx.on.start:
            state = ctx.run(hook(), state)
        for reading in kicker.Reading('ready'), kicker.Reading('not-ready', 'it is down'):
            for name in daemon.watches:
                daemon[name] = reading
            state = daemon.kick(state)
        for timer in daemon.timers:
            state = daemon.fire(timer, state)
    assert not [line for line in ctx.juju_log if line.message.startswith('Cannot define')]


@pytest.mark.parametrize('page', PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_page(page, monkeypatch):
    check(page, monkeypatch)


@pytest.mark.parametrize('page', PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r'\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)', page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r'^#+ (.*)', target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r'[^\w -]', '', text).replace(' ', '-') for text in headings]


@pytest.mark.parametrize(
    ('block', 'error'),
    [
        ("```python\nkicker.Kicker(self, {'a': lambda: kicker.File('a')})", AssertionError),
        ('```python\ndef test_it():\n    assert False', AssertionError),
        ('```yaml\ndb: {servise: db}', ValueError),
        ('```sh\njuju ssh db/0 sudo kicker stats', SystemExit),
        ('<!-- test: excerpt LICENSE -->\n```python\nimport ops', AssertionError),
    ],
)
def test_a_wrong_block_fails(block, error, tmp_path, monkeypatch):
    (tmp_path / 'page.md').write_text(f'# Page\n\n{block}\n```\n')

    with pytest.raises(error):
        check(tmp_path / 'page.md', monkeypatch)


@pytest.mark.parametrize('example', sorted(os.listdir(CHECKOUT / 'examples')))
def test_an_example_charms_own_tests(example):
    """In a process of their own, since other charms here have a module named `charm` too."""
    path = os.pathsep.join(['src', str(CHECKOUT)])
    done = subprocess.run(
        [sys.executable, '-m', 'pytest', '--quiet', '-p', 'no:cacheprovider', 'tests'],
        cwd=CHECKOUT / 'examples' / example,
        env={**os.environ, 'PYTHONPATH': path, 'PYTEST_DISABLE_PLUGIN_AUTOLOAD': '1'},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
