"""The one error that the sandbox shows to users."""


class SandboxError(Exception):
    """Something the user can fix; the message names the cause and the fix."""
