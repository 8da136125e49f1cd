"""The values of a Kubernetes Secret, which are secret whatever their names."""

import re
from collections.abc import Iterator

from acmctl.base.secrets.signs import Secret, is_literal

_KIND = r"(?m)^ *kind: *Secret\s*$"
_DOCUMENT = r"(?m)^(?!---)(?:.+\n?)(?:(?!---| *(?:- )?apiVersion:).+\n?)*"
_DATA = r"(?m)^( *)(?:data|stringData):\r?\n((?:\1 +.*\n?)+)"
_VALUE = r"(?m)^ +[\w.-]+: +[\"']?([^\s\"']{4,})[\"']?\r?$"


def find_kubernetes_values(text: str, lower: str) -> Iterator[Secret]:
    """Yield the values under `data` and `stringData` in each YAML document whose kind is Secret."""
    if "kind: secret" not in lower:
        return
    for document in re.finditer(_DOCUMENT, text):
        if re.search(_KIND, document[0]):
            for data in re.compile(_DATA).finditer(text, *document.span()):
                for value in re.compile(_VALUE).finditer(text, *data.span(2)):
                    if is_literal(value[1]):
                        yield Secret("a value whose name marks it as secret", *value.span(1))
