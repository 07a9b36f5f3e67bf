"""What can go wrong below the Window. Each text gives the cause and the fix."""


class PlanError(Exception):
    """The wire cannot carry what is asked of it."""


class BusError(Exception):
    """The SPI bus cannot be used now."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}"
