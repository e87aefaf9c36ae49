"""Servers that a test runs here: an S3 store, a sidecar injector, and a relay to the API server."""

import base64
import contextlib
import http.server
import json
import secrets
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.commands import environment
from harness.kube import ROOT, Object, apply, items, kubectl, run, until

# Below NodePorts and the kernel's ephemeral range, so no other socket takes one before its server does.
PORTS = iter(range(25_000, 30_000))


def address_for_pods() -> str:
    """This machine's address on the nodes' network."""
    addresses = items("nodes")[0]["status"]["addresses"]
    node = next(a["address"] for a in addresses if a["type"] == "InternalIP")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        # This picks a route, and sends nothing.
        probe.connect((node, 9))
        return str(probe.getsockname()[0])


def free_port(host: str) -> int:
    """A port that nothing listens on, and that no other caller is given."""
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server((host, port)):
            return port
    raise RuntimeError(f"no port is free on {host}")


@dataclass(frozen=True)
class Store:
    endpoint: str
    key: str
    secret: str

    def request(self, path: str, method: str = "GET") -> str:
        signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{self.key}:{self.secret}"]
        return run("curl", "-fsS", "--noproxy", "*", *signed, "-X", method, f"{self.endpoint}/{path}")


@contextlib.contextmanager
def minio(folder: Path) -> Iterator[Store]:
    host = address_for_pods()
    port = free_port(host)
    store = Store(f"http://{host}:{port}", "tester", secrets.token_hex(16))
    env = environment(
        MINIO_ROOT_USER=store.key, MINIO_ROOT_PASSWORD=store.secret, MINIO_UPDATE="off", MINIO_BROWSER="off"
    )
    program = run(ROOT / "e2e/env/tools", "s3", "sh", "-c", "command -v minio").strip()
    command = [program, "server", "--quiet", f"--address={host}:{port}", f"--certs-dir={folder}/certs"]
    with subprocess.Popen([*command, folder / "data"], env=env) as server:
        try:
            ready = ["curl", "-fs", "--noproxy", "*", f"{store.endpoint}/minio/health/cluster"]
            until("the store is up", lambda: subprocess.run(ready).returncode == 0)
            yield store
        finally:
            server.kill()


@contextlib.contextmanager
def injector(sidecar: Object, folder: Path) -> Iterator[None]:
    """Adds a container to every executor, as a service mesh's webhook does."""
    patch = json.dumps([{"op": "add", "path": "/spec/containers/-", "value": sidecar}])
    verdict = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            review["response"] = {"uid": review.pop("request")["uid"], **verdict}
            body = json.dumps(review).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    host, key, certificate = address_for_pods(), folder / "key", folder / "certificate"
    subject = ["-subj", "/CN=injector", "-addext", f"subjectAltName=IP:{host}"]
    run("openssl", "req", "-x509", "-nodes", *subject, "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with http.server.ThreadingHTTPServer((host, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        bundle = base64.b64encode(certificate.read_bytes()).decode()
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
        webhook = {
            "name": "injector.bobbin.test",
            "clientConfig": {"url": f"https://{host}:{server.server_port}", "caBundle": bundle},
            "rules": [rule],
            "objectSelector": {"matchLabels": {"spark-role": "executor"}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind, version = "MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1"
        apply({"apiVersion": version, "kind": kind, "metadata": {"name": "injector"}, "webhooks": [webhook]})
        try:
            yield
        finally:
            kubectl("delete", kind, "injector")
            server.shutdown()


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections from a loopback port to `target`, while `up` is set."""

    daemon_threads = True

    def __init__(self, target: tuple[str, int]) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target, self.up = target, threading.Event()
        self.up.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: object, client_address: object) -> None:
        assert isinstance(request, socket.socket)
        with socket.create_connection(self.target) as far, contextlib.suppress(OSError):
            while self.up.is_set():
                for source in select.select([request, far], [], [], 0.1)[0]:
                    if not (data := source.recv(65536)):
                        return
                    (far if source is request else request).sendall(data)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
