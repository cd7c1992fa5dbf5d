"""Clients files, certificates and real S3 clients, for tests of who may do what."""

import ssl
import subprocess

import boto3
from botocore.config import Config

from .needs import program
from .signing import Credentials

READER = Credentials("reader-key-id", "reader-secret/+;#=")
WRITER = Credentials("writer-key-id", "writer-secret-for-tests")


def section(name, credentials, **scopes):
    """One client of a clients file: section("bi", READER, allow="lake/t")."""
    keys = {"aws_access_key_id": credentials.key_id, "aws_secret_access_key": credentials.secret}
    return f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in (keys | scopes).items())


def boto(endpoint, credentials, verify=None, **config):
    """A boto3 client that makes one attempt."""
    defaults = {"signature_version": "s3v4", "retries": {"total_max_attempts": 1}, "proxies": {}}
    return boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id=credentials.key_id,
        aws_secret_access_key=credentials.secret,
        region_name=credentials.region,
        verify=verify,
        config=Config(**defaults | config),
    )


class Authority:
    """A private certificate authority (`ca`), and a certificate that it issued for `name`."""

    def __init__(self, folder, name="IP:127.0.0.1"):
        folder.mkdir(exist_ok=True)
        self.ca, ca_key = folder / "ca.pem", folder / "ca.key"
        self.certificate, self.key = folder / "server.pem", folder / "server.key"
        self._issue(self.ca, ca_key, "/CN=Test CA", "-addext", "keyUsage=keyCertSign")
        extensions = ("-addext", f"subjectAltName={name}", "-addext", "basicConstraints=CA:FALSE")
        issuer = ("-CA", self.ca, "-CAkey", ca_key)
        self._issue(self.certificate, self.key, "/CN=Test server", *extensions, *issuer)

    @staticmethod
    def _issue(certificate, key, subject, *more):
        command = [program("openssl"), "req", "-x509", "-nodes", "-days", "2", "-subj", subject]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", key]
        subprocess.run([*command, "-out", certificate, *more], check=True, capture_output=True)

    @property
    def flags(self):
        """For `keyhole serve`."""
        return "--tls-cert", self.certificate, "--tls-key", self.key

    def client_context(self):
        return ssl.create_default_context(cafile=self.ca)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context
