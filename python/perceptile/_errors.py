"""The exceptions that the library's errors become."""


class Error(Exception):
    """Bad input, or a machine that cannot do what was asked. The message names the cause."""

    __module__ = "perceptile"


class Diverged(Error):
    """Training produced a loss or weights that are not finite."""

    __module__ = "perceptile"
