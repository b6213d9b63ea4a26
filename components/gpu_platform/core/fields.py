"""The base model and the field types that every section of the settings is made of."""

import re
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import isawaitable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeAlias, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic.alias_generators import to_camel

from gpu_platform.core.findings import closest, fold
from gpu_platform.core.leaves import SECRET, Secret, is_opaque, is_output, map_leaves, without_unset
from gpu_platform.core.secrets import mark_credentials, quoted

if TYPE_CHECKING:
    import pulumi


class InvalidError(ValueError):
    """What a validator raises: the cause, and what to write instead."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.cause, self.fix = cause, fix


class Model(BaseModel):
    """A frozen group of settings. Keys are camelCase and fields snake_case; unknown keys are errors."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        defer_build=True,
    )
    redirects: ClassVar[Mapping[str, str]] = {}
    """Keys that people bring from Helm and that do not exist here, each with what to write instead."""

    if not TYPE_CHECKING:

        @wraps(BaseModel.__init__)  # Or pydantic would call it for each nested map too.
        def __init__(self, /, **data: Any) -> None:
            """If only its Outputs keep it from being validated, that is left to the component that gets it."""
            try:
                super().__init__(**data)
            except ValidationError as invalid:
                refused = [problem["input"] for problem in invalid.errors() if problem["type"] != "too_short"]
                is_unknown_key = any(problem["type"] == "extra_forbidden" for problem in invalid.errors())
                if is_unknown_key or not refused or not all(is_output(leaf) or isawaitable(leaf) for leaf in refused):
                    raise
                self.__setstate__(self.model_construct(**data).__getstate__())

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if data is None:
            return {}
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, Mapping) else data

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        """A section that is left out holds only defaults. Validating those would build its schema a second time."""
        for field in cls.model_fields.values():
            if isinstance(field.default_factory, type) and issubclass(field.default_factory, Model):
                field.default_factory = field.default_factory.model_construct

    @classmethod
    def key_of(cls, name: str) -> str:
        """A field's name as a stack file spells it."""
        return str(cls.model_fields[name].alias)

    def as_fields(self, *leave_out: str) -> dict[str, Any]:
        """The fields that are set, by their keys: for a model that mirrors a Kubernetes or vendor type."""
        return without_unset(**{self.key_of(name): _plain(value) for name, value in self if name not in leave_out})


def _plain(value: Any) -> Any:
    if isinstance(value, Model):
        return value.as_fields()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _one_of(options: tuple[str, ...], value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if match := next((option for option in options if fold(option) == fold(value)), None):
        return match
    # By letters alone, `letsencrypt-production` would be nearest to `letsencrypt-staging`.
    named = next((option for option in options if option in value.lower().split("-")), None)
    guess = closest(value, options, cutoff=0.8) or named or closest(value, options, cutoff=0.6)
    hint = f"Did you mean `{guess}`? " if guess else ""
    raise InvalidError(f"{quoted(value)} is not a choice here.", f"{hint}Use one of: {', '.join(options)}.")


def _forgiving_schema(source: Any, handler: Any) -> Any:
    return handler(Annotated[source, BeforeValidator(lambda value: _one_of(get_args(source), value))])


ANY_CASE = GetPydanticSchema(_forgiving_schema)
"""Annotates a Literal, so that `EKS` means `eks` and a typo gets a suggestion."""


def matching(pattern: str, what: str, example: str) -> AfterValidator:
    """Annotates a string that must match a pattern."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise InvalidError(f"{quoted(value)} is not {what}.", f"Write it like {example}.")
        return value

    return AfterValidator(check)


def _whole_number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def whole(value: Any) -> Any:
    """Pulumi hands on 25.0 as 25."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _not_a_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise InvalidError("a number is needed here, not true or false.", "Write a whole number.")
    return value


def _version_text(value: Any) -> Any:
    if isinstance(value, float):
        raise InvalidError(
            f"YAML read this version as the number {whole(value)}, which loses how it was written.",
            'Write the whole version in quotes, like "580.105.08".',
        )
    return value.strip() if isinstance(value, str) else _whole_number_as_text(value)


def _check_when_known(value: Any, check: Callable[[Any], Any], info: ValidationInfo) -> Any:
    """Let a secret or an Output through, and hold what is inside to the field's rules without showing it."""
    if not is_opaque(value):
        return check(value)
    key = to_camel(info.field_name or "value")

    def check_unseen(known: Any) -> Any:
        try:
            return known if known == SECRET else check(known)  # A command's stand-in for what it cannot decrypt.
        except ValidationError:
            raise InvalidError("its value, not shown here, is not valid.", "See the config reference.") from None

    def check_output(known: Any) -> Any:
        import pulumi

        try:
            return check_unseen(known)
        except InvalidError as invalid:
            raise pulumi.RunError(f"{key} was given an Output, and {invalid.cause} {invalid.fix}") from None

    if isinstance(value, Secret) and isinstance(value.value, str):
        check_unseen(value.value)
    return value.apply(check_output) if is_output(value) else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise InvalidError("this is empty.", "Give it a value, or remove the key.")
    return text


def _secret(value: Any) -> Secret:
    secret = value if isinstance(value, Secret) else Secret(_whole_number_as_text(value), not is_output(value))
    if isinstance(secret.value, str):
        _not_blank(secret.value)
    elif secret.in_clear:
        raise InvalidError("a secret must be text.", "Set it with `pulumi config set --secret --path`.")
    return secret


def _usable_timeout(duration: str) -> str:
    if not 0 < seconds(duration) < 2**31:
        raise InvalidError("a timeout cannot be 0, nor endless.", "Write a time like `10m`, or `24h` to wait long.")
    return duration


def seconds(duration: str) -> int:
    """The length of a Duration."""
    units = {"h": 3600, "m": 60, "s": 1}
    return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+)([hms])", duration))


_T = TypeVar("_T")
PLAIN = "plain"
Plain = Annotated[_T, PLAIN]
"""A setting that decides which resources exist. Any other may be an Output."""
MAY_BE_OUTPUT = WrapValidator(_check_when_known)
AS_TEXT = BeforeValidator(_whole_number_as_text, json_schema_input_type=str | int)
_TEXT_OR_ENCRYPTED: dict[str, Any] = {"anyOf": [{"type": "string"}, {"type": "object", "required": ["secure"]}]}
MAY_BE_ENCRYPTED = WithJsonSchema(_TEXT_OR_ENCRYPTED)
SCALAR_AS_TEXT = BeforeValidator(
    lambda value: str(value).lower() if isinstance(value, int) else value, str | int | bool
)
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_LABEL_VALUE = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_HOST = matching(rf"(\*\.)?{_DNS_NAME}", "a host name", "`grafana.your.domain`, in lower case, with no scheme or port")
_URL = matching(r"https?://[^\s/]+\S*", "a URL", "`https://host/path`")

Count = Annotated[int, Field(ge=0), BeforeValidator(_not_a_bool)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_not_a_bool)]
Name = Annotated[str, AS_TEXT, matching(_DNS_LABEL, "a Kubernetes name", "`my-name`: a-z, 0-9 and -, 63 at most")]
DottedName = Annotated[str, AS_TEXT, matching(_DNS_NAME, "a Kubernetes name", "`my-name`: a-z, 0-9, - and dots")]
Duration = Annotated[str, AS_TEXT, matching(r"0|(?=.)(\d+h)?(\d+m)?(\d+s)?", "a duration", "`90s`, `20m` or `1h30m`")]
GoDuration = Annotated[str, AS_TEXT, matching(r"0|(\d+(\.\d+)?(h|ms|m|s))+", "a duration", "`30s`, `10m` or `1.5h`")]
Timeout = Annotated[Duration, AfterValidator(_usable_timeout)]
Quantity = Annotated[
    str,
    BeforeValidator(lambda value: str(whole(value)) if type(value) in (int, float) else value, str | float),
    matching(r"(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[mkMGTPE]|[eE]\d+)?", "a Kubernetes quantity", "`500m`, `64Mi` or `2Ti`"),
]
DiskSize = Annotated[Quantity, matching(r".*[MGTPE]i?|\d{7,}", "a disk's size", "`100Gi`, with its unit")]
Version = Annotated[str, BeforeValidator(_version_text, str | int), AfterValidator(_not_blank)]
LabelKey = Annotated[str, matching(rf"({_DNS_NAME}/)?{_LABEL_VALUE}", "a label key", "`example.com/team`")]
LabelValue = Annotated[
    str,
    SCALAR_AS_TEXT,
    matching(f"({_LABEL_VALUE})?", "a label value", "`NVIDIA-B200`: letters, digits, -, _ and dots, 63 at most"),
]
Labels = dict[LabelKey, LabelValue]
RawMap = Annotated[dict[str, Any], AfterValidator(lambda tree: mark_credentials(map_leaves(tree, whole)))]
"""Free-form data. Leaves may be Outputs, and those that look like credentials become secret."""

if TYPE_CHECKING:
    OrOutput: TypeAlias = _T | pulumi.Output[_T] | Secret
    SecretText = OrOutput[str]
else:
    OrOutput = Annotated[_T, MAY_BE_OUTPUT, MAY_BE_ENCRYPTED]
    SecretText = Annotated[Any, PlainValidator(_secret), WithJsonSchema(_TEXT_OR_ENCRYPTED | {"writeOnly": True})]

Text = OrOutput[Annotated[str, AS_TEXT, AfterValidator(_not_blank)]]
AnnotationValue = Annotated[OrOutput[str], SCALAR_AS_TEXT]
Host = OrOutput[Annotated[str, _HOST]]
Reference = OrOutput[DottedName]  # To an object that the caller may make.
Url = Annotated[OrOutput[Annotated[str, _URL]], AfterValidator(mark_credentials)]


class Toleration(Model):
    """A Kubernetes toleration."""

    key: LabelKey | None = None
    """The taint's key. Leave it out, with `Exists`, to tolerate every taint."""
    operator: Annotated[Literal["Exists", "Equal"], ANY_CASE] | None = None
    """`Exists` matches any value. Kubernetes assumes `Equal`."""
    value: LabelValue | None = None
    """The taint's value, with `Equal`."""
    effect: Annotated[Literal["NoSchedule", "PreferNoSchedule", "NoExecute"], ANY_CASE] | None = None
    """The taint's effect. Leave it out to match all three."""
    toleration_seconds: Count | None = None
    """With `NoExecute`, how long a pod may stay."""

    @model_validator(mode="after")
    def _as_kubernetes_requires(self) -> Self:
        if self.operator == "Exists" and self.value:
            raise InvalidError("`Exists` takes no value.", "Remove `value`, or use `operator: Equal`.")
        if self.operator != "Exists" and not self.key:
            raise InvalidError("a toleration with no key needs `operator: Exists`.", "Add `key`, or that operator.")
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise InvalidError("`tolerationSeconds` needs `effect: NoExecute`.", "Add that effect, or remove it.")
        return self
