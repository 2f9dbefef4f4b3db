"""The controller's models."""

from __future__ import annotations

import re

from tests.testbed.juju.common import JujuError

from .blobs import Blobs
from .model import Model
from .provisioner import Provisioner

NAME = 'testbed'


class Controller:
    def __init__(self, provisioner: Provisioner, blobs: Blobs) -> None:
        self.provisioner = provisioner
        self.blobs = blobs
        self.models: dict[str, Model] = {}
        self.current = ''

    def add_model(self, name: str, *, switch: bool) -> Model:
        if not re.fullmatch(r'[a-z0-9][a-z0-9-]*', name):
            raise JujuError(f'"{name}" is not a valid name: use lowercase, digits and hyphens')
        if name in self.models:
            raise JujuError(f'model "{name}" for admin already exists (already exists)')
        model = self.models[name] = Model(name, self.provisioner)
        if switch:
            self.current = name
        return model

    def find_model(self, reference: str) -> Model:
        name = reference.removeprefix(f'{NAME}:').removeprefix('admin/') or self.current
        if name not in self.models:
            raise JujuError(f'model {NAME}:admin/{name} not found')
        return self.models[name]

    async def destroy_model(self, model: Model) -> None:
        """Delete its machines at once. Their units run no hooks, since nothing could see them."""
        del self.models[model.name]
        await model.destroy()
