"""Everything that the charm does to the machine. Its unit tests replace this module."""

import os
import pathlib
import shutil
import subprocess

_SITE = """\
server {{
    listen {port} default_server;
    root /var/www/html;
    index index.html index.nginx-debian.html;
}}
"""


def install() -> None:
    if not shutil.which('nginx'):
        environ = {**os.environ, 'DEBIAN_FRONTEND': 'noninteractive'}
        subprocess.run(['apt-get', 'update'], env=environ, check=True)
        subprocess.run(['apt-get', 'install', '--yes', 'nginx'], env=environ, check=True)
    subprocess.run(['systemctl', 'enable', '--quiet', 'nginx'], check=True)


def configure(port: int) -> None:
    pathlib.Path('/etc/nginx/sites-available/default').write_text(_SITE.format(port=port))


def restart() -> None:
    """Try to restart nginx. The charm's watches say how that went."""
    subprocess.run(['systemctl', 'restart', 'nginx'], check=False)


def stop() -> None:
    subprocess.run(['systemctl', 'disable', '--quiet', '--now', 'nginx'], check=True)
