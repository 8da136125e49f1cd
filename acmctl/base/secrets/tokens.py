"""Keys and tokens that are known by the prefix or the layout that their issuer gives them."""

import re
import string
from collections.abc import Iterator

from acmctl.base.secrets.signs import Secret, is_filled_in, is_random

_ALNUM, _HEX, _BASE64 = "[A-Za-z0-9]", "[0-9a-fA-F]", "[A-Za-z0-9+/=]"
# These are sure signs, whatever follows the prefix.
_DISTINCT = (
    rf"sk-(?=[\w-]{{0,80}}[0-9])(?=[\w-]{{0,80}}{_ALNUM}{{16}})[\w-]{{20,}}",  # OpenAI, Anthropic
    rf"[sr]k_(?:live|test|prod)_{_ALNUM}{{16,}}|whsec_{_ALNUM}{{24,}}",  # Stripe
    rf"gh[pousr]_{_ALNUM}{{30,}}|github_pat_\w{{40,}}",
    r"gl(?:pat|ptt|cbt|dt|ffct|ft|imt|agent|oas|rt|soat)-[\w-]{20,}(?:\.[0-9a-z]{2}\.?[0-9a-z]{7,9}\b)?",  # GitLab
    r"GR1348941[\w-]{20,}",  # GitLab's runners
    r"(?:xoxe\.)?xox[abeoprs]-[0-9][A-Za-z0-9-]{10,}|xapp-[0-9][A-Za-z0-9-]{20,}",  # Slack
    rf"A(?:KIA|SIA|BIA|CCA|3T[A-Z0-9])[A-Z0-9]{{16}}\b|(?:ABSK|bedrock-api-key-){_BASE64}{{28,}}",  # AWS
    r"AIza[\w-]{35}|ya29\.[\w-]{30,}|GOCSPX-[\w-]{28}",  # Google
    r"[\w.~]{3}\dQ~[\w.~-]{31,34}",  # Microsoft Entra
    rf"(?:npm|hf|api_org|gsk)_{_ALNUM}{{30,}}|pypi-AgE[\w-]{{40,}}|SG\.[\w-]{{22}}\.[\w-]{{43}}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    r"A3-[A-Z0-9]{6}-[A-Z0-9-]{11,12}(?:-[A-Z0-9]{5}){3}\b",  # 1Password
    rf"(?:ops_eyJ|sntrys_eyJ|eyJrIjoi|glc_eyJ)(?:{_BASE64}|_){{32,}}",  # 1Password, Sentry, Grafana: JSON in base64
    rf"ZXlK{_BASE64}{{60,}}",  # A JSON web token in base64, and below a private key
    rf"LS0tLS1CRUdJTi(?:BQUklWQVRF|BSU0EgUFJJ|BFQyBQUklW|BPUEVOU1NI){_BASE64}{{40,}}",
    rf"pat{_ALNUM}{{14}}\.{_HEX}{{64}}",  # Airtable
    rf"[ps]at\.[\w-]{{22}}\.{_ALNUM}{{24}}\.{_ALNUM}{{20}}",  # Harness
    rf"{_ALNUM}{{14}}\.atlasv1\.[\w=-]{{60,}}",  # Terraform
    rf"{_ALNUM}{{6}}_{_ALNUM}{{29}}_mmk",  # MaxMind
    rf"(?:sc|ext|scauth|authress)_{_ALNUM}{{5,30}}\.{_ALNUM}{{4,6}}\.acc[_-][\w-]{{10,32}}\.[\w+/=-]{{30,}}",
    rf"v1\.0-{_HEX}{{24}}-{_HEX}{{146}}",  # Cloudflare
    rf"dt0[a-z]\d\d\.{_ALNUM}{{24}}\.{_ALNUM}{{64}}",  # Dynatrace
    rf"dapi{_HEX}{{32}}(?:-\d)?\b",  # Databricks
    rf"SK{_HEX}{{32}}\b",  # Twilio
    rf"{_HEX}{{32}}-us\d\d?\b",  # Mailchimp
    r"(?:bot)?\d{8,12}:AA[\w-]{33}(?![\w-])",  # Telegram
    r"FLWSECK(?:_TEST)?-[a-h0-9]{12,}(?:-X)?",  # Flutterwave
    r"API-(?=[A-Z]{0,25}\d)[A-Z0-9]{26,32}\b",  # Octopus Deploy
    r"pscale_(?:tkn|oauth|pw)_[\w.=-]{31,}\w",  # PlanetScale
    rf"sm_[aps]at_{_ALNUM}{{16,}}",  # SettleMint
    r"sk\.eyJ[\w-]{20,}\.[\w-]{20,}",  # Mapbox
    r"NR(?:AK|II)-[\w-]{27,}",  # New Relic
)
# These could also start an ordinary name, so what follows must look random.
_PREFIXES = (
    r"p8e-|CLOJARS_|dnkey-|do[opr]_v1_|dp\.(?:pt|st|sa|ct)\.|duffel_(?:test|live)_|fio-u-|fo1_|glsa_|HRKU-|hv[sbr]\.",
    r"ico-|lin_api_|ntn_|PMAK-|pnu_|pplx-|pul-|rdme_|rubygems_|s-s4t2(?:ud|af)-|sgp_|sha256~",
    r"shippo_(?:live|test)_|shp(?:at|ca|pa|ss)_|sntryu_|sq0(?:atp|csp)-|sq[upa]_|tfp_|tk-us-|xkeysib-",
    r"xai-|r8_|nvapi-|tvly-|pcsk_|lsv2_(?:pt|sk)_|sbp_|sb_secret_|dckr_pat_|tskey-|figd_|xox[ar]-",
)
_SHORT_PREFIXES = (  # So short that the length must tell them from other base64.
    rf"LTAI{_ALNUM}{{20}}|AKCp{_ALNUM}{{69}}|cmVmd{_ALNUM}{{59}}|4b1d(?!{_HEX}{{38}}){_ALNUM}{{38}}",
    rf"EZ[AT]K{_ALNUM}{{54}}|EAA[MC]{_ALNUM}{{100,400}}|EAAA[\w-]{{60}}|AQVN[\w-]{{35,38}}|ATATT3[\w=-]{{100,300}}",
    rf"fm(?:1[ar]|2)_{_BASE64}{{100,}}+|glc_{_BASE64}{{32,}}+|sl\.[\w=.-]{{130,2000}}+",
    rf"\d{{15,16}}\|[\w-]{{27,40}}|s\.{_ALNUM}{{24}}",
)
_TOKEN = (
    rf"(?a)(?:(?<![A-Za-z0-9-])|(?<=\\n))(?:(?P<distinct>{'|'.join(_DISTINCT)})"
    rf"|(?:{'|'.join(_PREFIXES)})(?P<rest>[\w-]{{16,}}+(?:[.=][\w-]{{8,}}+)*+=*)"
    rf"|(?<![+/_])(?:{'|'.join(_SHORT_PREFIXES)})(?![\w+/-]))"
)
_CHARACTERS = string.ascii_letters + string.digits + "_-.~+/=:|"
_OUTLINE = bytes(ord("w" if chr(byte) in _CHARACTERS else " ") for byte in range(256))
_LONG_WORD = b"w" * 16 + b"+"  # Spelt out, since `re` finds a literal prefix many times faster.


def find_tokens(text: str, lower: str) -> Iterator[Secret]:
    """Yield the tokens in the text. The slow pattern is tried only on words that are long enough to hold one."""
    for word in re.finditer(_LONG_WORD, lower.encode().translate(_OUTLINE)):
        for match in re.compile(_TOKEN).finditer(text, *word.span()):
            if is_filled_in(match[0]) and (match["distinct"] or is_random(match["rest"] or match[0])):
                yield Secret("a key or token", *match.span())
