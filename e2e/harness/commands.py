"""The `bobbin` of this checkout, run from this machine as a user runs it."""

import functools
import json
import os
import re
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import release
from harness.kube import PATIENCE_SECONDS, ROOT, apply, core, kubectl, run, until
from harness.spark import Job


@functools.cache
def bobbin() -> Path:
    build = ["build", "--locked", "--bin=bobbin", "--message-format=json"]
    messages = run("cargo", *build, "--manifest-path", ROOT / "Cargo.toml").splitlines()
    [path] = [path for message in messages if (path := json.loads(message).get("executable"))]
    return Path(path)


def environment(**variables: str | Path) -> dict[str, str]:
    """Ours, less whatever might lead to a real site's Spark, Hadoop or cloud."""
    prefixes = ("AWS_", "SPARK_", "PYSPARK_", "HADOOP_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}
    return kept | {name: str(value) for name, value in variables.items()}


def as_spark_submit(folder: Path) -> Path:
    link = folder / "spark-submit"
    if not link.exists():
        link.symlink_to(bobbin())
    return link


def kubeconfig_of(account: str, namespace: str, folder: Path) -> Path:
    """A kubeconfig with the rights of a service account, in its namespace."""
    config = json.loads(kubectl("config", "view", "--minify", "--flatten", "--output=json"))
    config["users"][0]["user"] = {"token": kubectl("create", "token", account, "-n", namespace).strip()}
    config["contexts"][0]["context"]["namespace"] = namespace
    path = folder / f"{account}.kubeconfig"
    path.write_text(json.dumps(config))
    return path


def as_tenant(namespace: str, role: str, folder: Path) -> list[str]:
    """A prefix that runs a command as the service account `tenant-ROLE`, which has that role there."""
    name = f"tenant-{role}"
    group = "rbac.authorization.k8s.io"
    binding = core(
        "RoleBinding", name, namespace, roleRef={"apiGroup": group, "kind": "ClusterRole", "name": role}
    )
    binding |= {
        "apiVersion": f"{group}/v1",
        "subjects": [{"kind": "ServiceAccount", "name": name}],
    }
    apply(core("ServiceAccount", name, namespace), binding)
    return ["env", f"KUBECONFIG={kubeconfig_of(name, namespace, folder)}"]


@contextmanager
def serving(*command: str | Path) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A command that goes on running, and the first line that it prints."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            assert select.select([process.stdout], [], [], PATIENCE_SECONDS)[0], f"{command} prints nothing"
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def browse(step: str, proxy: str) -> None:
    """Takes one of the steps in clients/spark_ui.py, on the page behind this `kubectl proxy`."""
    script = ROOT / "e2e" / "clients" / "spark_ui.py"
    run(ROOT / "e2e" / "env" / "tools", "clients", "python", script, step, proxy + release.WEB)


@dataclass(frozen=True)
class Submit:
    """A running spark-submit."""

    process: subprocess.Popen[bytes]
    stdout: Path
    stderr: Path

    def says(self, pattern: str) -> re.Match[str]:
        """Waits until either stream has the pattern."""

        def search() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            found = re.search(pattern, self.stderr.read_text() + self.stdout.read_text())
            assert found or not ended, f"it never said {pattern}: {self.stderr.read_text()}"
            return found

        return until(f"spark-submit says {pattern}", search)

    def job(self) -> Job:
        name, namespace = self.says(r"(\S+): created in namespace (\S+)").groups()
        return Job(namespace, name)

    def output(self, prefix: str) -> list[str]:
        """Waits for it to succeed, and returns the rest of the driver's lines that start so."""
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.stderr.read_text()
        lines = self.stdout.read_text().splitlines()
        return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]


@contextmanager
def spark_submit(folder: Path, *args: str | Path, **variables: str | Path) -> Iterator[Submit]:
    stdout, stderr = folder / "stdout", folder / "stderr"
    command, env = [as_spark_submit(folder), *args], environment(**variables)
    with (
        stdout.open("w") as out,
        stderr.open("w") as err,
        subprocess.Popen(command, cwd=folder, env=env, stdout=out, stderr=err) as process,
    ):
        try:
            yield Submit(process, stdout, stderr)
        finally:
            process.kill()
            print(stderr.read_text())
