"""A caller's inputs as a component's arguments. The SDK's own decoding loses nulls, and leaves numbers as floats."""

from collections.abc import Mapping
from typing import Any

import pulumi
import yaml

from gpu_platform.core.fields import PLAIN, whole
from gpu_platform.core.findings import Finding, error
from gpu_platform.core.parsing import Parser, UnreadableError
from gpu_platform.core.shapes import marks, model_of, type_at
from gpu_platform.core.values import Location, key_path, merge
from gpu_platform.deploy import sdk

VALUES_AS_TEXT = "valuesYaml"
"""Beside each `values`, for the languages whose SDK sends no null."""


class Arguments:
    def __init__(self, inputs: Mapping[str, Any], model: type, components: Mapping[str, pulumi.Resource]) -> None:
        """`inputs` is as it came over the wire. `components` holds those made so far, by URN."""
        self._components = components
        self.findings: list[Finding] = []
        self.dependencies: set[str] = set()
        """The URNs of the resources whose outputs it was given."""
        self.data: dict[str, Any] = self._decoded(inputs, model, (), is_secret=False)

    def _decoded(self, sent: Any, annotation: Any, location: Location, *, is_secret: bool) -> Any:
        """A value that is known is plain data here, even if the caller gave an Output."""
        value = sdk.unwrapped(sent)
        self.dependencies.update(value.dependencies)
        is_secret = is_secret or value.is_secret
        if value.urn:
            return self._components.get(value.urn) or sdk.resource_named(value.urn)
        if not value.is_known:
            return pulumi.Output.secret(sdk.unknown()) if is_secret else sdk.unknown()
        if isinstance(value.content, Mapping | list):
            return self._container(
                value.content, annotation, location, is_secret=is_secret and PLAIN not in marks(annotation)
            )
        # A whole section may be secret for one key in it. Its switches and numbers hold no secret.
        stays_secret = is_secret and isinstance(value.content, str) and PLAIN not in marks(annotation)
        return pulumi.Output.secret(value.content) if stays_secret else whole(value.content)

    def _container(self, content: Any, annotation: Any, location: Location, *, is_secret: bool) -> Any:
        def child(key: str | int, item: Any) -> Any:
            return self._decoded(item, type_at(annotation, key), (*location, key), is_secret=is_secret)

        if isinstance(content, list):
            return [child(place, item) for place, item in enumerate(content)]
        model = model_of(annotation)
        has_values = model is not None and "values" in model.model_fields
        found = {key: child(key, item) for key, item in content.items() if not (has_values and key == VALUES_AS_TEXT)}
        if has_values and content.get(VALUES_AS_TEXT) is not None:
            parsed = self._parsed(content[VALUES_AS_TEXT], (*location, VALUES_AS_TEXT), is_secret=is_secret)
            found["values"] = merge(parsed, found.get("values") or {})
        return found

    def _parsed(self, sent: Any, location: Location, *, is_secret: bool) -> Any:
        text = sdk.unwrapped(sent)
        self.dependencies.update(text.dependencies)
        try:
            document = Parser().yaml_document(text.content) if isinstance(text.content, str) else text.content
        except (UnreadableError, yaml.YAMLError, ValueError):  # Its message could quote a secret.
            document = ""
        if text.is_known and isinstance(document, Mapping | None):
            return self._decoded(document or {}, Any, location, is_secret=is_secret or text.is_secret)
        cause = "this is not a YAML map." if text.is_known else "it decides which keys exist, so it cannot be unknown."
        self.findings.append(error("setting-invalid", key_path(location), cause, "Give the text of a values file."))
        return {}
