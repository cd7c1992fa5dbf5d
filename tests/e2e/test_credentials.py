"""How keyhole finds the credentials that it signs with. Every provider is a mock on loopback."""

import json
import math
import time
from urllib.parse import parse_qsl

import pytest

from support import faults
from support.access import section
from support.origin import Origin
from support.process import wait_until
from support.s3 import Reply, error_reply, xml_reply
from support.signing import Credentials
from support.stores import ORIGIN_CREDENTIALS

ROLE = "arn:aws:iam::123456789012:role/reader"


def identity(name):
    return Credentials(f"id-{name}", f"secret-{name}")


def lease(name, seconds=3600):
    """Temporary credentials, with a token as long as real ones."""
    return {
        "AccessKeyId": f"id-{name}",
        "SecretAccessKey": f"secret-{name}",
        "SessionToken": f"token-{name}-" + "x/+=" * 300,
        "Expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds)),
    }


def served_json(name, seconds=3600):
    fields = lease(name, seconds)
    fields["Token"] = fields.pop("SessionToken")
    return Reply(200, body=json.dumps(fields).encode())


def served_xml(name, seconds=3600):
    result = [("Result", [("Credentials", list(lease(name, seconds).items()))])]
    return xml_reply(200, "AssumeRoleWithWebIdentityResponse", result)


def answers(reply):
    return lambda exchange: exchange.send(reply)


@pytest.fixture
def provider():
    with Origin() as server:
        yield server


@pytest.fixture
def home(tmp_path):
    (tmp_path / ".aws").mkdir()
    return tmp_path / ".aws"


@pytest.fixture
def start(serve, origin, home):
    """Starts a proxy that is given no credentials but those of the test."""
    origin.put("lake/a", b"abc")
    return lambda *flags, **env: serve(origin.location, *flags, env={"HOME": home.parent} | env)


@pytest.fixture
def fails(keyhole, origin, home):
    """What a proxy says when it refuses to start."""

    def run(*flags, **env):
        arguments = ("serve", "--origin", origin.location, "--listen", "127.0.0.1:0", *flags)
        result = keyhole(*arguments, env={"HOME": home.parent} | env, status=None, timeout=20)
        assert result.returncode in (1, 2)
        assert "secret-" not in result.stderr
        return result.stderr

    return run


def signer(proxy, origin, region="us-east-1"):
    """The name of whoever signs the proxy's next call, once the signature has been checked."""
    proxy.get("/lake/a").ok()
    call = origin.calls[-1]
    if "authorization" not in call.headers:
        return None
    fields = dict(f.strip().split("=") for f in call.headers["authorization"][17:].split(","))
    name = fields["Credential"].split("/")[0].removeprefix("id-")
    signed = {header: call.headers[header] for header in fields["SignedHeaders"].split(";")}
    again = Credentials(f"id-{name}", f"secret-{name}", region).sign("GET", call.target, signed)
    assert again["authorization"].endswith(fields["Signature"])
    assert signed.get("x-amz-security-token") in (None, lease(name)["SessionToken"])
    assert "secret-" not in proxy.stderr
    assert "token-" not in proxy.stderr
    return name


def test_the_environment_comes_first_unless_a_profile_is_named_by_flag(start, origin, home):
    (home / "credentials").write_text(section("work", identity("work")))
    token = lease("env")["SessionToken"]
    env = identity("env").env | {"AWS_SESSION_TOKEN": token + "\n", "AWS_PROFILE": "work"}
    assert signer(start(**env), origin) == "env"
    assert origin.calls[-1].headers["x-amz-security-token"] == token
    assert signer(start("--profile", "work", **env), origin) == "work"


def test_without_credentials_requests_are_unsigned_and_it_says_so(start, origin, provider):
    proxy = start(
        AWS_EC2_METADATA_DISABLED=None, AWS_EC2_METADATA_SERVICE_ENDPOINT=provider.location
    )
    assert signer(proxy, origin) is None
    assert "no AWS credentials were found" in proxy.stderr
    assert provider.calls == []
    assert signer(start("--origin-anonymous", **identity("env").env), origin) is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_profile_gives_keys_region_and_endpoint(serve, origin, home, encoding):
    origin.put("lake/a", b"abc")
    name = "AdministratorAccess-123456789012-with-a-name-of-over-fifty-characters"
    token = lease("long")["SessionToken"]
    keys = section("default", identity("default"))
    keys += section(name, identity("long"), aws_session_token=token)
    config = f"""
        [profile {name}]
        region = eu-west-1  # Ireland
        s3 =
            region = nested-and-so-ignored
        services = local
        [services local]
        s3 =
            endpoint_url = {origin.location}
    """
    (home / "credentials").write_text(keys, encoding, newline="\r\n")
    (home / "config").write_text(config, encoding, newline="\r\n")
    proxy = serve(None, env={"HOME": home.parent, "AWS_PROFILE": name})
    assert origin.location in proxy.stderr  # Before any request could go elsewhere.
    assert signer(proxy, origin, "eu-west-1") == "long"
    assert origin.calls[-1].headers["x-amz-security-token"] == token


def test_a_credential_process(start, origin, home):
    (home / "my #1.json").write_text(json.dumps({"Version": 1} | lease("process")))
    (home / "config").write_text(f'[default]\ncredential_process = cat "{home}/my #1.json"\n')
    assert signer(start(), origin) == "process"


def test_web_identity_is_renewed_with_the_rotated_token(start, origin, provider, home):
    (home / "jwt").write_text("first+/=\n")

    def rotate_and_answer(exchange):
        (home / "jwt").write_text("second")
        exchange.send(served_xml("one", seconds=2))

    provider.inject(rotate_and_answer)
    renewal = faults.Gate(answers(served_xml("two")))
    provider.inject(renewal, at=1)
    proxy = start(
        AWS_WEB_IDENTITY_TOKEN_FILE=home / "jwt",
        AWS_ROLE_ARN=ROLE,
        AWS_ENDPOINT_URL_STS=provider.location,
    )
    wait_until(lambda: renewal.held, "the renewal")
    assert signer(proxy, origin) == "one"  # A provider that is slow holds up no request.
    renewal.open()
    wait_until(lambda: signer(proxy, origin) == "two", "the new credentials")
    first, second = (dict(parse_qsl(call.body.decode())) for call in provider.calls)
    assert (first["Action"], first["RoleArn"]) == ("AssumeRoleWithWebIdentity", ROLE)
    assert (first["WebIdentityToken"], second["WebIdentityToken"]) == ("first+/=", "second")


def test_a_role_is_assumed_at_a_real_sts(serve, counted_minio, home):
    counted_minio.put("lake/a", b"abc")
    (home / "credentials").write_text(section("base", ORIGIN_CREDENTIALS))
    (home / "config").write_text(f"[default]\nrole_arn = {ROLE}\nsource_profile = base\n")
    env = {"HOME": home.parent, "AWS_ENDPOINT_URL_STS": counted_minio.store.location}
    assert serve(counted_minio.location, env=env).get("/lake/a").ok().body == b"abc"
    assert "x-amz-security-token" in counted_minio.calls[-1].headers


@pytest.mark.concurrent
def test_the_container_endpoint_outlasts_a_failed_renewal(start, origin, provider, home):
    (home / "token").write_text("Bearer pod\n")
    provider.inject(faults.internal_error)
    provider.inject(lambda exchange: exchange.send(served_json("one", seconds=2)), at=1)
    provider.inject(faults.internal_error, at=2)
    provider.inject(answers(served_json("two")), at=3)
    proxy = start(
        AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{provider.location}/v1/credentials",
        AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=home / "token",
    )
    wait_until(lambda: "keeping the old ones" in proxy.stderr, "the failed renewal")
    assert signer(proxy, origin) in ("one", "two")
    wait_until(lambda: signer(proxy, origin) == "two", "the new credentials")
    assert {call.headers["authorization"] for call in provider.calls} == {"Bearer pod"}


def test_an_agent_that_throttles_is_asked_again_at_the_start(start, origin, provider):
    provider.inject(answers(Reply(429)))
    provider.inject(answers(served_json("one")), at=1)
    assert signer(start(AWS_CONTAINER_CREDENTIALS_FULL_URI=provider.location), origin) == "one"


def test_instance_metadata_is_used_on_request(start, origin, provider):
    for at, reply in enumerate([Reply(200, body=b"session"), Reply(200, body=b"my-role\n")]):
        provider.inject(answers(reply), at=at)
    provider.inject(answers(served_json("instance")), at=2)
    env = {
        "AWS_EC2_METADATA_DISABLED": None,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": provider.location,
    }
    assert signer(start("--instance-metadata", **env), origin) == "instance"
    assert [
        (c.method, c.target, c.headers.get("x-aws-ec2-metadata-token")) for c in provider.calls
    ] == [
        ("PUT", "/latest/api/token", None),
        ("GET", "/latest/meta-data/iam/security-credentials/", "session"),
        ("GET", "/latest/meta-data/iam/security-credentials/my-role", "session"),
    ]


def test_rotated_keys_are_read_when_the_origin_calls_the_old_ones_expired(start, origin, home):
    (home / "credentials").write_text(section("default", identity("old")))
    proxy = start()
    (home / "credentials").write_text(section("default", identity("new")))
    origin.inject(faults.expired_token)
    proxy.get("/lake/a")
    wait_until(lambda: signer(proxy, origin) == "new", "the new keys")


def test_a_stalled_provider_does_not_hold_up_shutdown(start, provider):
    provider.inject(answers(served_json("one", seconds=1)))
    provider.inject(faults.stall, at=1, times=math.inf)
    proxy = start(AWS_CONTAINER_CREDENTIALS_FULL_URI=provider.location)
    wait_until(lambda: len(provider.calls) >= 2, "the renewal")
    proxy.stop()
    assert "keeping the old ones" not in proxy.stderr  # It left before the call timed out.


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[default]\naws_access_key_id = id-a", "secret access key is missing"),
        ("[default]\naws_secret_access_key secret-a", "config line 2"),
        ("[default]\ncredential_process = exit 3", "exited with status 3"),
        ("[default]\ncredential_process = echo secret-a", "not JSON"),
        ("[default]\ncredential_process = yes", "far more than credentials"),
        ("[default]\nsso_session = corp", "aws configure export-credentials"),
        (f"[default]\nrole_arn = {ROLE}", "needs a source_profile"),
        (f"[default]\nrole_arn = {ROLE}\nsource_profile = default", "circle"),
    ],
)
def test_a_broken_profile_stops_the_start(fails, provider, home, config, words):
    (home / "config").write_text(config)
    assert words in fails(AWS_ENDPOINT_URL_STS=provider.location)


def test_a_broken_environment_stops_the_start(fails, provider, home):
    assert "set both" in fails(AWS_SECRET_ACCESS_KEY="secret-a")
    assert 'profile "nope"' in fails(AWS_PROFILE="nope")
    not_http = provider.location.replace("http", "ftp")
    assert "must be an https URL" in fails(AWS_CONTAINER_CREDENTIALS_FULL_URI=not_http)
    endpoint = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": provider.location}
    assert "AWS_EC2_METADATA_DISABLED" in fails("--instance-metadata", **endpoint)
    assert provider.calls == []

    (home / "jwt").write_text("secret-jwt")
    provider.inject(answers(error_reply(400, "InvalidIdentityToken")))
    assert "InvalidIdentityToken" in fails(
        AWS_WEB_IDENTITY_TOKEN_FILE=home / "jwt",
        AWS_ROLE_ARN=ROLE,
        AWS_ENDPOINT_URL_STS=provider.location,
    )
