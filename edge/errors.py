"""Errors that reach the user as one message, with no traceback."""


class SpallwatchError(Exception):
    """Its text names the file or device, the place, the cause and the fix."""

    exit_code = 1


class InputError(SpallwatchError):
    """A file, setting or argument is wrong, so running again cannot help."""

    exit_code = 78  # EX_CONFIG: systemd does not restart on it


class DeviceError(SpallwatchError):
    """The hardware cannot be used now; a later try may work."""

    exit_code = 69  # EX_UNAVAILABLE
