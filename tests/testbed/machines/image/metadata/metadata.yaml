architecture: ARCHITECTURE
creation_date: 1
templates:
  /etc/hostname: {when: [create], template: hostname.tpl}
  /etc/hosts: {when: [create], template: hosts.tpl}
  /etc/systemd/network/eth0.network: {when: [create], template: eth0.network.tpl}
