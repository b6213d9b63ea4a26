"""Writes the library's `plan/settings.py` from the list of parts. `make generate` runs it."""

from pathlib import Path

from gpu_platform.plan.parts import PARTS

TARGET = Path(__file__).parents[1] / "components/gpu_platform/plan/settings.py"

_TEMPLATE = '''"""The settings of a whole platform. `make generate` writes this file from the list of parts."""

{imports}


class PlatformSettings(
{bases}
):
    """What to install. The GPU Operator is always on; a section that defaults to None is on when it is given."""
'''


def settings_module() -> str:
    """A class that is written out, so that mypy and editors know its keys."""
    every = [part.settings for part in PARTS]
    bases = [base for base in every if not any(base in other.__mro__[1:] for other in every)]
    bases.sort(key=lambda base: -len(base.__mro__))  # Keys are listed from the last base to the first.
    return _TEMPLATE.format(
        imports="\n".join(sorted(f"from {base.__module__} import {base.__name__}" for base in bases)),
        bases="\n".join(f"    {base.__name__}," for base in bases),
    )


if __name__ == "__main__":
    TARGET.write_text(settings_module())
