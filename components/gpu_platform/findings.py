"""Where release 0.1.0 kept this. Tests that were written against it import it from here."""

from gpu_platform.core.findings import FindingsError

__all__ = ["FindingsError"]
