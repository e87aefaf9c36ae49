"""A Hadoop site on this machine: HDFS, a one-node YARN, a Hive metastore and, if it is secure, a KDC.

    with hadoop.site(address, kerberos=False) as site:
        site.environment()    # a gateway's variables, HADOOP_CONF_DIR among them
        site.files()          # all that is in HDFS

hadoop/site.ini has its configuration.
"""

import configparser
import functools
import getpass
import json
import os
import select
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from harness.commands import environment
from harness.kube import PATIENCE_SECONDS, ROOT, Object, run
from harness.servers import free_port

SOURCES = ROOT / "e2e" / "hadoop"
REALM = "BOBBIN.TEST"
LOGIN = getpass.getuser()
PORTS = ("namenode", "metastore", "kdc", "resourcemanager", "scheduler", "tracker", "web")
# Each folder of a fresh HDFS, with its owner, group and mode.
FOLDERS = {
    "/tmp": "hadoop supergroup 1777",
    "/tmp/hive": "hive supergroup 1777",
    "/apps": "hadoop supergroup 755",
    "/data/orders": "etl staff 755",
    "/data/out": "etl etl 755",
    "/user/hive/warehouse": "hive staff 1777",
    **{f"/user/{user}": f"{user} staff 755" for user in ("ana", "etl", LOGIN)},
}
KRB5_CONF = """\
[libdefaults]
  default_realm = {realm}
  udp_preference_limit = 1
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false

[realms]
  {realm} = {{
    kdc = {address}:{kdc}
  }}
"""


@functools.cache
def built() -> Path:
    """The folder that hadoop/build fills. Apache's Spark is at `spark` in it."""
    return Path(run(SOURCES / "build").strip())


@functools.cache
def tool(group: str, name: str) -> Path:
    return Path(run(ROOT / "e2e/env/tools", group, "sh", "-c", f"command -v {name}").strip())


@dataclass(frozen=True)
class Server:
    """A JVM that answers in lines of JSON, and ends when its standard input does."""

    process: subprocess.Popen[str]
    log: Path

    def reply(self) -> Object:
        assert self.process.stdout
        ready = select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0]
        line = self.process.stdout.readline() if ready else ""
        assert line, f"no answer; {self.log.name} ends:\n{self.log.read_text()[-6000:]}"
        return dict(json.loads(line))

    def ask(self, *words: str | Path) -> Object:
        print(*words, sep="\t", file=self.process.stdin, flush=True)
        return self.reply()


@dataclass(frozen=True)
class Site:
    folder: Path
    kerberos: bool
    # The address and port of the NameNode.
    namenode: str
    warehouse: Server

    @property
    def gateway(self) -> Path:
        """Holds hadoop/, spark/ and, on a secure site, krb5.conf."""
        return self.folder / "gateway"

    def environment(self) -> dict[str, str]:
        """A shell's variables on the gateway. $KEYTABS has etl.keytab, ana.keytab and oozie.keytab."""
        variables = host_environment(self.folder, self.kerberos) | {
            "HADOOP_CONF_DIR": str(self.gateway / "hadoop"),
            "SPARK_CONF_DIR": str(self.gateway / "spark"),
            "SPARK_HOME": str(built() / "spark"),
        }
        if self.kerberos:
            variables["KEYTABS"] = str(self.folder / "keytabs")
            variables["KRB5_CONFIG"] = str(self.gateway / "krb5.conf")
            variables["KRB5CCNAME"] = f"FILE:{self.folder}/tickets"
            variables["PATH"] += f":{self.folder}/bin"
        return variables

    def reset(self) -> None:
        """Leaves FOLDERS, the table `orders` with its one file, and no ticket."""
        (self.folder / "tickets").unlink(missing_ok=True)
        self.warehouse.ask("clear")
        for path, rights in FOLDERS.items():
            self.warehouse.ask("mkdir", path, *rights.split())
        self.put(SOURCES / "orders.csv", "/data/orders/orders.csv")
        columns = ("id int", "day string", "country string", "amount int")
        self.warehouse.ask("declare", "orders", "/data/orders", *columns)

    def put(self, file: Path, path: str) -> None:
        self.warehouse.ask("put", file, path)

    def files(self) -> Object:
        """By path: owner, group, mode and content. Spark's staging folders are left out."""
        return self.warehouse.ask("files")

    def tables(self) -> Object:
        """By DATABASE.NAME: owner, type, location, format, columns and partitions."""
        return self.warehouse.ask("tables")

    def applications(self) -> Object:
        """By id, all that YARN has run: state, queue and attempts."""
        return self.warehouse.ask("applications")

    def kill_applications(self) -> None:
        self.warehouse.ask("kill")


def host_environment(folder: Path, kerberos: bool) -> dict[str, str]:
    """What every process of the site has, YARN's containers included."""
    java = shutil.which("java")
    assert java, "the Hadoop site needs JDK 17"
    # The quickest start, and no file outside the site's folder.
    options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    options += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-PrintWarnings", "-XX:-BytecodeVerificationRemote"]
    options += [f"-Djava.io.tmpdir={folder}/tmp"]
    # These stand in for /etc/hosts and /etc/krb5.conf. Java doesn't read KRB5_CONFIG.
    options += [f"-Djdk.net.hosts.file={folder}/hosts"]
    options += [f"-Djava.security.krb5.conf={folder}/gateway/krb5.conf"] if kerberos else []
    inherited = {
        name: value for name, value in environment().items() if not name.startswith(("KRB5", "YARN_"))
    }
    return inherited | {
        "JAVA_HOME": os.environ.get("JAVA_HOME") or str(Path(java).resolve().parents[1]),
        "JAVA_TOOL_OPTIONS": " ".join(options),
        "PATH": f"{tool('spark', 'python3').parent}:{os.environ['PATH']}",
        "LANG": "C.UTF-8",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def configuration(kerberos: bool) -> dict[str, dict[str, str]]:
    """The settings of each file in site.ini, with their blanks not yet filled in."""

    class CaseSensitive(configparser.RawConfigParser):
        def optionxform(self, optionstr: str) -> str:
            return optionstr

    sections = CaseSensitive(delimiters="=")
    sections.read(SOURCES / "site.ini")
    files: dict[str, dict[str, str]] = {}
    for section in sections.sections():
        if kerberos or not section.endswith(" kerberos"):
            files.setdefault(section.removesuffix(" kerberos"), {}).update(sections[section])
    return files


def write_settings(file: Path, settings: dict[str, str]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix != ".xml":
        separator = " " if file.suffix == ".conf" else " = "
        file.write_text("".join(f"{key}{separator}{value}\n" for key, value in settings.items()))
        return
    root = ElementTree.Element("configuration")
    for key, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = key
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, encoding="UTF-8", xml_declaration=True)


def lay_out(folder: Path, address: str, kerberos: bool) -> dict[str, int]:
    """Writes the site's files, and returns the ports that it chose."""
    ports = {name: free_port(address if name in PORTS[:3] else "127.0.0.1") for name in PORTS}
    blanks = {"address": address, "realm": REALM, "folder": folder, "spark": built() / "spark", **ports}
    for name, settings in configuration(kerberos).items():
        write_settings(folder / name, {key: value.format_map(blanks) for key, value in settings.items()})
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    for name in ("tmp", "keytabs", "bin"):
        (folder / name).mkdir()
    # HDFS's daemons don't start without the folders of their web pages, which its jar lacks.
    for name in ("hdfs", "datanode", "static"):
        (folder / "servers" / "webapps" / name).mkdir(parents=True)
    if kerberos:
        (folder / "gateway" / "krb5.conf").write_text(KRB5_CONF.format_map(blanks))
        (folder / "bin" / "kinit").symlink_to(tool("kerberos", "kinit"))
    return ports


@contextmanager
def server(folder: Path, kerberos: bool, jars: str, main: str, *args: str) -> Iterator[Server]:
    settings = [folder / name for name in ("servers", "gateway/hadoop", "gateway/spark")]
    classpath = ":".join(map(str, [*settings, built() / main.lower(), jars]))
    opened = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "net")]
    command = ["java", "-Xmx768m", *opened, "-cp", classpath, main, *args]
    log, env, pipe = folder / f"{main.lower()}.log", host_environment(folder, kerberos), subprocess.PIPE
    with (
        log.open("w") as errors,
        # In a session of its own, so that Ctrl-C leaves it time to end its containers.
        subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=pipe,
            stdout=pipe,
            stderr=errors,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Server(process, log)
        finally:
            try:
                process.communicate(timeout=30)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def site(address: str = "127.0.0.1", *, kerberos: bool = False) -> Iterator[Site]:
    """Starts a fresh site. HDFS, the metastore and the KDC listen on `address`, and the rest on loopback."""
    with tempfile.TemporaryDirectory(prefix="bobbin-hadoop-") as name, ExitStack() as servers:
        folder = Path(name).resolve()
        ports = lay_out(folder, address, kerberos)
        kdc = [REALM, address, str(ports["kdc"]), str(folder / "keytabs")] if kerberos else []
        hadoop_jars = (built() / "hadoop" / "classpath").read_text()
        servers.enter_context(server(folder, kerberos, hadoop_jars, "Daemons", *kdc)).reply()
        warehouse = servers.enter_context(server(folder, kerberos, f"{built()}/spark/jars/*", "Warehouse"))
        started = Site(folder, kerberos, f"{address}:{ports['namenode']}", warehouse)
        started.reset()
        yield started
