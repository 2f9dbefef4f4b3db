"""Commands about models."""

from __future__ import annotations

import platform
from typing import Any

from tests.testbed.juju.common import VERSIONS, UsageError
from tests.testbed.juju.common.commands import key_values
from tests.testbed.juju.common.link import Json
from tests.testbed.juju.server import model_config

from .registry import JUJU, Request


@JUJU.add('version')
def version(request: Request, *, all: bool = False) -> Json | str:
    architecture = {'x86_64': 'amd64', 'aarch64': 'arm64'}[platform.machine()]
    text = f'{VERSIONS[0]}-genericlinux-{architecture}'
    return {'version': text} if all else text


@JUJU.add('add-model')
def add_model(
    request: Request, name: str, *, no_switch: bool = False, config: tuple[str, ...] = ()
) -> None:
    settings = model_config.parse(key_values(config))
    request.controller.add_model(name, switch=not no_switch).config.update(settings)
    request.say(f"Added '{name}' model")


@JUJU.add('switch')
def switch(request: Request, name: str = '') -> str:
    request.controller.current = request.controller.find_model(name).name
    return request.controller.current


@JUJU.add('destroy-model')
async def destroy_model(
    request: Request,
    name: str,
    *,
    no_prompt: bool = False,
    destroy_storage: bool = False,
    force: bool = False,
    no_wait: bool = False,
    timeout: str = '',
) -> None:
    if not no_prompt:
        raise UsageError('the test bed cannot prompt: pass --no-prompt')
    await request.controller.destroy_model(request.controller.find_model(name))


@JUJU.add('model-config')
def configure_model(request: Request, *words: str, reset: str = '') -> Any:
    config = request.model.config
    if not words and not reset:
        return {
            key: {
                'Value': value,
                'Source': 'default' if value == model_config.DEFAULTS[key] else 'model',
            }
            for key, value in config.items()
        }
    if len(words) == 1 and words[0] in config:
        return config[words[0]]
    settings = {key: str(model_config.DEFAULTS.get(key)) for key in reset.split(',') if key}
    config.update(model_config.parse({**settings, **key_values(words)}))
    return None
