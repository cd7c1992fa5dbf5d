"""nginx, Varnish and a bare proxy on keyhole's libraries, set up to be as fast as we can."""

import getpass
import subprocess
import tempfile
from pathlib import Path

from support.client import Client
from support.needs import program
from support.process import environment, free_port, is_listening, wait_until

NGINX = """
daemon off;
user {user};
worker_processes 1;
pid nginx.pid;
events {{ worker_connections 8192; }}
http {{
    access_log off;
    server_tokens off;
    tcp_nodelay on;
    tcp_nopush off;
    keepalive_requests 1000000000;
    open_file_cache max=10000 inactive=10m;
    open_file_cache_valid 10m;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    {http}
    server {{
        listen 127.0.0.1:{port} backlog=4096 {listen};
        location / {{ {location} }}
    }}
}}
"""

NGINX_UPSTREAM = """
    upstream origin {{ server 127.0.0.1:{port}; keepalive 256; keepalive_requests 1000000000; }}
    proxy_cache_path cache keys_zone=objects:8m use_temp_path=off inactive=1h;
    proxy_http_version 1.1;
    proxy_ssl_protocols TLSv1.3;
    proxy_set_header Connection "";
"""

# One protocol and one cipher, so that every client does the same work.
NGINX_TLS = """
    ssl_certificate {certificate};
    ssl_certificate_key {key};
    ssl_protocols TLSv1.3;
    ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
"""

VCL = """vcl 4.1;
backend origin {{ .host = "127.0.0.1"; .port = "{port}"; }}
sub vcl_recv {{ return (hash); }}
sub vcl_backend_response {{ set beresp.ttl = 1h; return (deliver); }}
"""


class Peer(Client):
    """A server, and a client of it. Subclasses write their settings and return a command."""

    def __init__(self):
        super().__init__(free_port())

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="keyhole-peer-")
        log = Path(self._folder.name, "log")
        with log.open("wb") as output:
            command = self.prepare(log.parent)
            self._process = subprocess.Popen(
                command, env=environment(), stdout=output, stderr=output
            )
        self.pid, self.location = self._process.pid, self.url

        def is_ready():
            assert self._process.poll() is None, log.read_text()
            return is_listening(self.port)

        wait_until(is_ready, f"{command[0]} to listen")
        return self

    def __exit__(self, *_):
        with self._folder:
            self._process.terminate()
            self._process.wait()


class Nginx(Peer):
    def __init__(self, location, http="", authority=None):
        super().__init__()
        self.authority = authority
        if authority:
            self.tls = authority.client_context()
            http += NGINX_TLS.format(certificate=authority.certificate, key=authority.key)
        self._settings = {"location": location, "http": http, "listen": "ssl" if authority else ""}

    @classmethod
    def origin(cls, folder, authority=None):
        """Serves a folder's files: an S3 origin without listings that takes little CPU."""
        return cls(f"root {folder}; sendfile on;", authority=authority)

    @classmethod
    def cache(cls, origin, sendfile):
        """Without sendfile, headers and a small body leave in one write."""
        return cls(
            "proxy_pass http://origin; proxy_cache objects; proxy_cache_valid 200 1h;"
            f"sendfile {'on' if sendfile else 'off'}; output_buffers 2 128k;",
            NGINX_UPSTREAM.format(port=origin.port),
        )

    @classmethod
    def relay(cls, origin, buffer="256k"):
        return cls(
            f"proxy_pass {'https' if origin.tls else 'http'}://origin; proxy_buffering off;"
            f"proxy_buffer_size {buffer}; proxy_buffers 4 {buffer};",
            NGINX_UPSTREAM.format(port=origin.port),
        )

    def prepare(self, folder):
        settings = NGINX.format(user=getpass.getuser(), port=self.port, **self._settings)
        (folder / "nginx.conf").write_text(settings)
        return [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]


class Varnish(Peer):
    def __init__(self, origin):
        super().__init__()
        self._origin = origin

    def prepare(self, folder):
        (folder / "main.vcl").write_text(VCL.format(port=self._origin.port))
        command = [program("varnishd"), "-j", "none", "-F", "-T", "none", "-s", "malloc,256m"]
        command += ["-a", f"127.0.0.1:{self.port}", "-n", folder / "work"]
        command += ["-f", folder / "main.vcl", "-p", "thread_pools=1"]
        return [*command, "-p", "vsl_mask=-ReqHeader,-RespHeader,-RespUnset,-Timestamp"]


class Floor(Peer):
    """floor.c: the least that a proxy on libmicrohttpd and libcurl can cost."""

    def __init__(self, *arguments):
        super().__init__()
        self._arguments = arguments

    @classmethod
    def relay(cls, origin):
        return cls(origin.url, *([origin.authority.ca] if origin.authority else []))

    def prepare(self, folder):
        source, floor = Path(__file__).parents[1] / "floor.c", folder / "floor"
        libraries = ("-lmicrohttpd", "-lcurl")
        subprocess.run([program("cc"), "-O2", "-o", floor, source, *libraries], check=True)
        return [floor, str(self.port), *self._arguments]
