"""The running stack's config, as settings."""

from collections.abc import Callable, Container, Mapping
from typing import TYPE_CHECKING, Any, cast

import pulumi

from gpu_platform.core.findings import CannotRunError, FindingsError
from gpu_platform.core.leaves import Secret
from gpu_platform.core.validation import validate
from gpu_platform.core.values import Location, key_path
from gpu_platform.deploy import sdk
from gpu_platform.plan import stack_file
from gpu_platform.plan.planner import plan_stack
from gpu_platform.plan.stack_file import PROJECT, StackFile

if TYPE_CHECKING:
    from gpu_platform import PlatformSettings
else:
    from gpu_platform.plan.settings import PlatformSettings


def settings_from_config() -> PlatformSettings:
    """The `gpu-platform:` keys of the current stack. Raises `pulumi.RunError` with every mistake in them."""
    config = dict(sdk.all_config())
    path = stack_file.path_of(pulumi.get_stack())
    try:
        written = stack_file.read(path).settings if path.exists() else {}
        ours = _as_written(stack_file.own_keys(config), written)
        config |= {f"{PROJECT}:{key}": value for key, value in ours.items()}
        stack = StackFile(path, config, pulumi.get_project())
        return cast(PlatformSettings, plan_stack(stack).settings)
    except (FindingsError, CannotRunError) as invalid:
        raise pulumi.RunError(str(invalid)) from None


def _as_written(data: dict[str, Any], written: Mapping[str, Any]) -> Any:
    """Restore from the stack file what Pulumi does not pass on: which leaves were `secure:`, and that 1.0 was not 1.

    Pulumi only says which whole sections hold a secret. Text there that the file does not show in clear, as it came
    from an environment or another file, is taken to be secret wherever the settings allow that.
    """
    holds_secret = {key for key in data if pulumi.runtime.is_config_secret(f"{PROJECT}:{key}")}

    def marked(refused: Container[str]) -> Any:
        return _marked(data, written, [], lambda at: at[0] in holds_secret and key_path(at) not in refused)

    invalid = validate(PlatformSettings, marked(()), by_name=False)[1] if holds_secret else []
    return marked({finding.subjects[0] for finding in invalid})


def _marked(value: Any, written: Any, location: Location, may_presume: Callable[[Location], bool]) -> Any:
    if isinstance(written, Secret):
        return Secret(value)
    if isinstance(written, float) and written == value:
        return written
    if isinstance(value, dict):
        known = written if isinstance(written, dict) else {}
        return {key: _marked(item, known.get(key), [*location, key], may_presume) for key, item in value.items()}
    if isinstance(value, list):
        known = dict(enumerate(written)) if isinstance(written, list) else {}
        return [_marked(item, known.get(at), [*location, at], may_presume) for at, item in enumerate(value)]
    return Secret(value) if isinstance(value, str) and value != written and may_presume(location) else value
