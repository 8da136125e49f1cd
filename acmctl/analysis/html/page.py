"""Puts a view's markup, style, script and data into one file."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any, Literal

from acmctl.base.secrets import mask
from acmctl.trace.jsontext import dumps


def page(view: Literal["compact", "replay"], data: dict[str, Any]) -> bytes:
    """Return the HTML file for a view, with its style, its script and the data inside it."""
    style, script = _read_asset("page.css"), _read_asset("page.js") + _read_asset(f"{view}.js")
    filled = Template(_read_asset("page.html")).substitute(
        view=view,
        policy=f"default-src 'none'; base-uri 'none'; form-action 'none'; "
        f"style-src {_csp_hash(style)}; script-src {_csp_hash(script)}",
        style=style,
        body=_read_asset(f"{view}.html"),
        data=dumps(data).replace("<", "\\u003c"),  # so that no text can close the element
        script=script,
    )
    return filled.encode()


def masked(data: Any) -> Any:
    """Return a page's data with the secrets in all of its strings masked."""
    match data:
        case str():
            return mask(data)
        case dict():
            return {key: masked(value) for key, value in data.items()}
        case list() | tuple():
            return [masked(value) for value in data]
    return data


def _read_asset(name: str) -> str:
    """Return the text of an HTML, CSS or JavaScript file that ships in this package."""
    return (files("acmctl.analysis.html") / name).read_text("utf-8")


def _csp_hash(source: str) -> str:
    """Return the hash by which a Content-Security-Policy allows this inline script or style."""
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
