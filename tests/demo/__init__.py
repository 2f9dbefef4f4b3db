"""Demonstrations. Each module of `scenes` is one, with a function `play(stage)`."""
