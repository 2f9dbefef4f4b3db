[Match]
Name=eth0

[Network]
Address={{ config_get("user.address", "") }}
Gateway={{ config_get("user.gateway", "") }}
LinkLocalAddressing=no
IPv6AcceptRA=no
