"""The error that stands for a user's mistake."""


class InputError(ValueError):
    """Input that cannot be used. The message says why and what to do; commands exit with 2."""

    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows in place of a traceback."""
        return [f"InputError: {self}"]
