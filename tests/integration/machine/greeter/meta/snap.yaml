name: greeter
version: '1'
summary: A web server that answers with its process ID
confinement: classic
apps:
  server:
    command: serve
    daemon: simple
