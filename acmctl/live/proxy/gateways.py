"""The web proxy, if any, through which the environment says to reach upstream.

aiohttp's own `trust_env` is not used, since it would also add logins from .netrc to requests.
"""

from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from acmctl.base.errors import AcmError
from acmctl.live.proxy.routes import is_loopback


def web_proxy_for(url: URL) -> URL | None:
    """Return the web proxy that `HTTPS_PROXY` or `HTTP_PROXY` names for a URL, or None to connect directly.

    Hosts in `NO_PROXY`, and this machine, are always reached directly.
    """
    named = getproxies_environment().get(url.scheme, "").strip()
    if not named or is_loopback(url.host or "") or proxy_bypass_environment(f"{url.host}:{url.port}"):
        return None
    try:
        gateway = URL(named if "://" in named else f"http://{named}")
    except ValueError:
        gateway = URL()
    if gateway.scheme not in ("http", "https") or not gateway.host:  # the value may hold a password, so it is not shown
        variable = f"{url.scheme.upper()}_PROXY"
        raise AcmError(f"{variable} is not an http or https URL. Correct it, or put {url.host} in NO_PROXY")
    return gateway
