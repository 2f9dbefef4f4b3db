"""The library that runs inside hooks. Only this package imports ops."""
