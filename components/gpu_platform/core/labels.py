"""Label selectors."""

from collections.abc import Mapping
from typing import Any


def selects(selector: Mapping[str, Any] | None, labels: Mapping[str, str]) -> bool:
    """Whether a label selector, or a node selector term, matches. An empty one matches all."""
    wanted = (selector or {}).get("matchLabels") or {}
    expressions = (selector or {}).get("matchExpressions") or ()
    return wanted.items() <= labels.items() and all(_holds(expression, labels) for expression in expressions)


def _holds(expression: Mapping[str, Any], labels: Mapping[str, str]) -> bool:
    value, operator = labels.get(expression["key"]), expression.get("operator")
    if operator in ("Gt", "Lt"):
        bound = str((expression.get("values") or [""])[0])
        if not (value and value.isdecimal() and bound.isdecimal()):
            return False
        return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)
    met = value in (expression.get("values") or ()) if operator in ("In", "NotIn") else value is not None
    return not met if operator in ("NotIn", "DoesNotExist") else met
