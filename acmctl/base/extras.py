"""Features that need packages which the plain install leaves out."""

from importlib.util import find_spec

from acmctl.base.errors import AcmError


def require(extra: str, *modules: str) -> None:
    """Raise an `AcmError` that says how to install the extra, if any of its modules is missing."""
    if missing := [module for module in modules if not find_spec(module)]:
        raise AcmError(
            f"this needs the extra `{extra}` ({missing[0]} is not installed). In acmctl's repository, run "
            f"`pip install '.[{extra}]'` or `uv tool install '.[{extra}]'`."
        )
