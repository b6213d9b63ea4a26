"""How talking to a cluster fails. Each message is one line, and never holds a credential."""

from gpu_platform.core.findings import CannotRunError


class UnreachableError(CannotRunError):
    """The API server did not answer, or was too busy to. This may heal, so a gate tries again."""


class ApiError(CannotRunError):
    """The API server refused a request."""

    def __init__(self, status: int, message: str, *, resume: str = "") -> None:
        self.status = status
        self.message = message
        """The server's own words."""
        self.resume = resume
        """With status 410, the token that carries on a list whose own token has expired."""
        super().__init__(f"The API server answered {status}: {message}")


class BusyError(ApiError, UnreachableError):
    """The API server kept answering 429 or 5xx."""
