import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acmctl.base.secrets import MASK, find_secrets, mask

BODY = "aB3d" * 9
PEM = "-----BEGIN RSA PRIV" + f"ATE KEY-----\n{BODY}\n{BODY}\nAb==\n-----END RSA PRIV" + "ATE KEY-----"
HEX = "3fa9c1e7" * 4
PREFIXES = "dop_v1_ dp.pt. glsa_ hvs. lin_api_ ntn_ pplx- pscale_pw_ sha256~ shpat_ sntryu_ xai- glrt- gldt- ABSK"
SECRETS = [
    *(("see {} here", prefix + BODY) for prefix in PREFIXES.split()),
    *(("see {}.", token) for token in ("dapi" + HEX, "SK" + HEX, HEX + "-us12", "LTAI" + BODY[:20])),
    ("İİİ {}", "AGE-SECRET-" + "KEY-1" + "Q7" * 29),
    ("https://api.telegram.org/{}/getMe", "bot123456789:" + "AA" + BODY[:33]),
    ("https://discord.com/api/webhooks/" + "1" * 18 + "/{}", BODY),
    ("     1\t{}\n", PEM.replace("\n", "\n     2\t")),
    ("-{}\n", PEM.replace("\n", "\n-")),
    ('key = ("{}")', PEM.replace("\n", '\\n"\n    "')),
    ("SECRET_KEY_BASE={}", HEX),
    ("gh secret set DEPLOY --body {}", BODY),
    ("vault login {}", BODY),
    ("requirepass {}", BODY),
    ("    client-key-data: {}", BODY),
    ("Cookie: theme=dark; sessionid={}; lang=en", BODY),
    ('dotnet user-secrets set "Db:Password" "{}"', "swordfish"),
    ("aws ssm put-parameter --name /db/password --type SecureString --value {}", "swordfish"),
    ("openssl enc -aes256 -pass pass:{} -in a", "swordfish"),
    ("echo {} | docker login -u ann --password-stdin", "swordfish"),
    ("secret_key_base: {}", HEX),
    ("DB_PASSWORD_PROD={}", "swordfish"),
    ("API_KEY_BILLING={}", BODY),
    ("datadogAppKey: '{}'", HEX),
    ('"auth": "{}"', BODY),
    ("aws configure set aws_secret_access_key {}", "aB3d/" + BODY),
    ("aws configure set profile.ci.aws_session_token {} --profile ci", BODY),
    ("npm config set //host/:_authToken {}", BODY),
    ("git config --global smtp.password {}", "swordfish"),
    ("gh secret set DEPLOY_TOKEN --body '{}'", BODY),
    ("ENV DB_PASSWORD {}", "Sw0rdfish"),
    ("'password' => '{}',", "swordfish"),
    ('password      = "{}"', "swordfish"),
    ("API_TOKEN ?= {}", BODY),
    ('api_key: str = "{}"', BODY),
    ('os.environ["DB_PASSWORD"] = "{}"', "swordfish"),
    ("define('DB_PASSWORD', '{}');", "Sw0rdfish"),
    *(
        (f"define( '{name}',    '{{}}' );", start + "q|7 Z;m~K-+d,V$u^8(e]W!r@3#x%T&b*N)h=Y?c:L<j>P/f.G`")
        for name, start in (("AUTH_SALT", "a"), ("NONCE_KEY", "{"), ("LOGGED_IN_KEY", "x("), ("SECURE_AUTH_KEY", "$"))
    ),
    ('define("MAPS_KEY", "{}");', BODY),
    ("<password>{}</password>", "swordfish"),
    ('<add key="ClearTextPassword" value="{}" />', "swordfish"),
    ("- name: DB_PASSWORD\n  value: {}\n", "swordfish"),
    ('{{"name": "DB_PASSWORD", "value": "{}"}}', "swordfish"),
    ("apiVersion: v1\ndata:\n  dsn: {}\nkind: Secret\n", "c3dvcmRmaXNo"),
    *(("see {} here", prefix + BODY) for prefix in ("sk-" + "ant-", "gh" + "p_", "xox" + "b-1", "sk_" + "live_")),
    ("id {}.", "AK" + "IA" + "B2" * 8),
    ("key\n{}\ndone", PEM),
    ('"{}"', PEM.replace("\n", "\\n")),
    ("jwt {}", "ey" + f"J{BODY}.{BODY}.{BODY}"),
    ("-H 'Authorization: Bearer {}'", BODY),
    ("postgres://ann:{}@db/shop", "p@" + "ss1"),
    ("redis://:{}@cache", "swordfish"),
    ("?password={}&a=1", "swordfish"),
    ("export STRIPE_API_KEY={}", BODY),
    ('{{"password": "{}"}}', "two words"),
    ("client_secret: {}", BODY),
    ("password: {}", "CorrectHorseBatteryStaple"),
    ("password = {}", "MySuperSecretPassword"),
    ("deploy --token {} now", "t0k3nValue"),
    ("run `vault --db-password {}` first", "swordfish"),
    ("tool --api-key '{}' -v", "two words"),
    ("Run mysql -u root -p{} for that.", "swordfish"),
    ("mysqldump \\\n  -h db -p'{}' shop", "sword fish"),
    ("sshpass -p {} ssh -p 22 host", "swordfish"),
    ("docker login -u ann -p {} registry", "swordfish"),
    ("redis-cli -h cache -a {}", "swordfish"),
    ("curl -su ann:{} https://host", "swordfish"),
    ("fetch -u 'ann:{}'", "Sw0rdfish"),
    ("DB_PASS={} make", "swordfish"),
    ("MYSQL_PWD='{}'", "swordfish"),
    ("smtp_pass: {}", "Sw0rdfish"),
    ("Server=db;Pwd={};", "Sw0rdfish"),
    ("MAPS_KEY={}", BODY),
    ("git clone https://{}@host/a.git", BODY),
    ("https://host/blob?sv=1&sig={}", BODY),
    ("Log in with the password {}.", "Aut0mn-Birch-17"),
    ("The token is {}, for now.", BODY),
    ("Charge {}.", "4242 4242 4242 4242"),
    ("card:{} 12/29", "5555-5555-5555-4444"),
    ('{{"card": "{}"}}', "378282246310005"),
]
HARMLESS = [
    "define('AUTH_SALT', 'put your unique phrase here');",
    f"define('CACHE_KEY', '{HEX}');",
    'Run vault login first; echo "$TOKEN" | docker login --password-stdin; put --name /db/host --value localhost',
    f"secret_id={BODY} token_hash: {HEX} cache_key={HEX} publicKey: {BODY} author: {BODY} monkey={BODY} key: {HEX}",
    "ico-arrow-left-circle-outline r8_register_allocation_table xai-grokCodeFastReasoning",
    "First set API_KEY accordingly. Then set the password manually, or run aws configure set region eu-west-1",
    'fields = ("password", "password2"); get("token", "refresh_token"); tokens.map(token => token.value)',
    "Usage: login <password>yourself; KEY_TYPE=ed25519 TOKEN_URL=https://host/a1b2c3d4e5f6g7",
    "kind: Secret\n---\nkind: ConfigMap\ndata:\n  mode: production\n",
    "password=$DB_PASSWORD API_KEY=${KEY} token=<token> API_KEY=your-key-here",
    "postgres://ann:${PASSWORD}@db https://host:8080?to=ann@example.org git@github.com:a/b",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b of 123e4567-e89b-12d3-a456-426614174000",
    "Reset the password: open the settings. Bearer authentication is on.",
    "max_tokens=4096 token = next_token api_key=os.environ['KEY'] password: str",
    "password = ReadOnlyPasswordHashField\ntoken = PasswordResetTokenGenerator\ndef f(token: JWTAccessTokenType):",
    "task-1234567890123456789012345",
    "Pass --token to log in, or use the --password flag",
    "docker login --password-stdin; tool --token $TOKEN --token-file a1.txt --max-tokens 4096",
    "mysql -u root -p shop; mkdir -p a1/b2; gcc -pthread; docker run -u 1000:1000 -u node:node -p8080:80",
    "TESTS_PASS=1 second_pass=done PWD=/srv/app SORT_KEY=created_at ssh://deploy@host",
    "The password is stored as SHA256. The token expires in 3600s.",
    "order 4242 4242 4242 4241, ratio 0.4242424242424242, id 4242424242424242-b, at 1735689600000",
]


@pytest.mark.parametrize(("around", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_a_secret_is_masked_and_nothing_else(around, secret):
    text = around.format(secret)
    assert mask(text) == around.format(MASK)
    assert [text[one.start : one.end] for one in find_secrets(text)] == [secret]


@pytest.mark.parametrize("text", HARMLESS)
def test_placeholders_hashes_and_prose_stay(text):
    assert mask(text) == text


def test_a_key_can_name_its_value_a_secret():
    assert mask("swordfish", "db.password") == mask(BODY, "ci.apiKey") == mask(HEX, "SECRET_KEY_BASE") == MASK
    assert (mask(BODY, "maps_key"), mask(BODY, "cache_key")) == (MASK, BODY)
    for key, value in [("db.password", "kept in the vault"), ("db.password", "$PW"), ("llm.max_tokens", "40960000")]:
        assert mask(value, key) == value


PIECES = [*(around.format(secret) for around, secret in SECRETS), *HARMLESS, "password=", "token: ", '"', "://a:", "@"]


@settings(derandomize=True, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=5).map(" ".join))
def test_masking_twice_changes_nothing(text):
    assert mask(mask(text)) == mask(text)
