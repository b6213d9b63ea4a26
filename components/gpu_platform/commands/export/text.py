"""YAML that is the same on every run, and means the same to Helm as to us."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from gpu_platform.core.leaves import is_opaque, map_leaves

PLACEHOLDER = "SECRET"


class _Dumper(yaml.SafeDumper):
    """Embedded files are blocks. Text that Go would read as a number or a bool, as `1e3` or `y`, is quoted."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_ambiguous = re.fullmatch(r"[yYnN]|[-+]?\.?\d[\w.+-]*", data)
        return self.represent_scalar(
            "tag:yaml.org,2002:str", data, "|" if "\n" in data else '"' if is_ambiguous else None
        )


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(tree: Any) -> str:
    plain = map_leaves(tree, lambda leaf: PLACEHOLDER if is_opaque(leaf) else leaf)
    return yaml.dump(plain, Dumper=_Dumper, width=2**20, allow_unicode=True)


def as_documents(objects: Iterable[Any]) -> str:
    return "---\n".join(map(as_yaml, objects))
