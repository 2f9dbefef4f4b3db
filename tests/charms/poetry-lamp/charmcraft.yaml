name: poetry-lamp
type: charm
summary: The lamp charm, packed with the poetry plugin.
description: It is on ops 2, and has the library from git, with its systemd extra.
platforms:
  ubuntu@24.04:amd64:
  ubuntu@24.04:arm64:
parts:
  poetry-deps:
    plugin: nil
    build-snaps: [astral-uv]
    override-build: |
      UV_TOOL_BIN_DIR=/usr/local/bin uv tool install poetry==2.5.3 --with poetry-plugin-export==1.10.1
  charm:
    plugin: poetry
    source: .
    after: [poetry-deps]
    build-packages: [git, gcc, libc6-dev, libsystemd-dev, pkg-config]
    poetry-export-extra-args: [--without-hashes]
    # The plugin builds everything from source, and so it does here with the library and what that
    # adds to a charm. Build tools, and ops's PyYAML, would only take minutes more.
    poetry-pip-extra-args:
      - --only-binary=pyyaml,setuptools,setuptools-scm,wheel,packaging,flit-core,hatchling,pathspec,pluggy,trove-classifiers,tomlkit
    # A real charm commits its poetry.lock. This one makes it here, from this tree's library.
    override-build: |
      git -C ./charm-kicker init --quiet
      git -C ./charm-kicker add --all
      git -C ./charm-kicker -c user.name=test -c user.email= commit --quiet --message All
      poetry add --lock "charm-kicker[systemd] @ git+file://$PWD/charm-kicker"
      craftctl default
