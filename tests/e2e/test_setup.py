"""How the scripts get their packages and CMake finds them, against a small signed archive on loopback."""

import hashlib
import http.server
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from email.utils import formatdate
from urllib.parse import unquote, urlsplit

import pytest

from harness import PATIENCE, ROOT, run, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="this system has no apt")

MIRROR = "http://mirror.example.test/pub/debian"
ONE_LINE = f"deb {MIRROR} bookworm main\n"
THIRD_PARTY = "deb http://vendor.example.test/apt bookworm main\n"


@pytest.fixture(scope="module")
def gpg():
    """Runs gpg with the keys `debian` and `stranger`."""
    with tempfile.TemporaryDirectory() as home:  # pytest's folders are too long for the agent's socket.

        def call(*arguments):
            return run("gpg", "--homedir", home, "--batch", "--yes", *arguments)

        try:
            for name in ("debian", "stranger"):
                call("--passphrase", "", "--quick-generate-key", name, "ed25519", "sign", "never")
            yield call
        finally:
            run("gpgconf", "--homedir", home, "--kill", "gpg-agent")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def describe(path):
    return hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_size


class Archive(http.server.ThreadingHTTPServer):
    """An HTTP proxy that has only MIRROR. apt is sent here for every host, so nothing leaves loopback."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, url):
            self.server.requests.append(url)
            if url.endswith(".deb"):
                self.server.may_send_packages.wait(PATIENCE)
            return str(self.server.folder / unquote(url).removeprefix("http://"))

        def log_message(self, *_):
            pass

    def __init__(self, folder, gpg):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.folder, self.gpg, self.requests = folder, gpg, []
        self.root = folder / MIRROR.removeprefix("http://")
        self.architecture = run("dpkg", "--print-architecture").stdout.strip()
        self.may_send_packages = threading.Event()
        self.may_send_packages.set()

    def hosts(self):
        return {urlsplit(url).hostname for url in self.requests}

    def publish(self, version="1.20.0", suite="trixie-backports", signer="debian"):
        release = self.root / "dists" / suite / "Release"
        index = f"main/binary-{self.architecture}/Packages"
        entries = [self._package(name, version) for name in ("ngtcp2", "nghttp3")]
        digest, size = describe(write(release.parent / index, "\n".join(entries)))
        release.write_text(
            f"Origin: Debian\nLabel: Debian\nCodename: {suite}\nDate: {formatdate(0, usegmt=True)}\n"
            f"Architectures: {self.architecture}\nComponents: main\nSHA256:\n {digest} {size} {index}\n"
        )
        if signer:
            self.gpg(
                "--local-user", signer, "--output", release.with_name("InRelease"), "--clearsign", release
            )

    def _package(self, name, version):
        tree, package = self.folder / name, f"lib{name}-dev"
        control = (
            f"Package: {package}\nSource: {name}\nVersion: {version}\nArchitecture: {self.architecture}\n"
            "Maintainer: Nobody\nDescription: An empty library\n"
        )
        write(tree / "DEBIAN/control", control).parent.chmod(0o755)
        write(tree / f"usr/include/{name}/version.h", f'#define {name.upper()}_VERSION "{version}"\n')
        write(tree / f"usr/lib/any/lib{name}.a", "!<arch>\n")
        write(tree / f"usr/share/doc/{package}/copyright", "MIT\n")
        deb = write(self.root / f"pool/{package}_{version}.deb", "")
        run("dpkg-deb", "--root-owner-group", "--build", tree, deb)
        digest, size = describe(deb)
        return f"{control}Filename: pool/{deb.name}\nSize: {size}\nSHA256: {digest}\n"


@pytest.fixture
def archive(tmp_path, gpg):
    with Archive(tmp_path / "archive", gpg) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.may_send_packages.set()
        server.shutdown()


class Machine:
    """A checkout with only deploy/ in it, on a system with apt settings and pkg-config files of its own."""

    def __init__(self, folder, archive):
        self.checkout, self.system, self.temporary = (
            folder / name for name in ("check out", "system", "tmp")
        )
        self.libraries = self.checkout / ".cache/http3"
        self.keyring = self.system / "etc/apt/trusted.gpg.d/debian.gpg"
        self.sources = write(self.system / "etc/apt/sources.list", ONE_LINE)
        shutil.copytree(ROOT / "deploy", self.checkout / "deploy")
        for name in ("apt.conf.d", "preferences.d", "sources.list.d", "trusted.gpg.d"):
            (self.system / "etc/apt" / name).mkdir()
        for path in (
            self.system / "var/lib/apt/lists/partial",
            self.system / "var/cache/apt",
            self.temporary,
        ):
            path.mkdir(parents=True)
        archive.gpg("--output", self.keyring, "--export", "debian")
        self.settings = write(
            self.system / "apt.conf",
            f'Dir "{self.system}"; Dir::State::status "/dev/null"; APT::Sandbox::User "root";\n'
            f'Acquire::http::Proxy "http://127.0.0.1:{archive.server_port}";\n',
        )
        self.env = {
            "APT_CONFIG": str(self.settings),
            "PKG_CONFIG_LIBDIR": str(self.system / "pkgconfig"),
            "PKG_CONFIG_PATH": "",
            "TMPDIR": str(self.temporary),
            "TWOSTEP_HTTP3": "",
            "no_proxy": "",
        }

    def configure_apt(self, text):
        write(self.system / "etc/apt/apt.conf.d/local", text)

    def install_libraries(self, ngtcp2, nghttp3):
        for name, version in {"libngtcp2": ngtcp2, "libnghttp3": nghttp3}.items():
            write(self.system / f"pkgconfig/{name}.pc", f"Name: {name}\nDescription:\nVersion: {version}\n")

    def command(self, script):
        prelude = f'source "{self.checkout}/deploy/packages.sh"; DEBIAN_KEYRING="{self.keyring}"'
        return ["bash", "-euo", "pipefail", "-c", f"{prelude}; {script}"]

    def shell(self, script, check=True):
        return run(*self.command(script), env=self.env, check=check)

    def version(self):
        """Of the ngtcp2 in the checkout."""
        return (self.libraries / "include/ngtcp2/version.h").read_text().split('"')[1]

    def leftovers(self):
        return [
            path
            for path in [*self.checkout.glob(".cache/*"), *self.temporary.iterdir()]
            if path != self.libraries
        ]

    def cmake(self, *arguments):
        """Configures a project that has nothing but deploy/http3.cmake."""
        (self.checkout / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(probe CXX)\ninclude(deploy/http3.cmake)\n"
            'file(WRITE ${PROJECT_BINARY_DIR}/answer "${TWOSTEP_HAS_HTTP3}")\n'
        )
        folders = ["-S", self.checkout, "-B", self.checkout / "build"]
        return run("cmake", *folders, "-GNinja", "--log-level=WARNING", *arguments, env=self.env, check=False)

    def has_http3(self):
        """What the project says after a build."""
        run("cmake", "--build", self.checkout / "build", env=self.env)
        return (self.checkout / "build/answer").read_text() == "ON"


@pytest.fixture
def machine(tmp_path, archive):
    return Machine(tmp_path, archive)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


# Fetching


@pytest.mark.parametrize(
    ("name", "sources"),
    [
        (
            "debian.list",
            f"# deb http://old.example.test/debian sid main\ndeb [lang=none] {MIRROR} trixie main\n",
        ),
        (
            "debian.sources",
            f"Types: deb deb-src\nURIs: {MIRROR}\nSuites: stable stable-updates\nComponents: main\n",
        ),
    ],
    ids=["one-line", "deb822"],
)
def test_the_libraries_come_from_the_systems_mirror_and_the_system_is_unchanged(
    name, sources, machine, archive
):
    archive.publish()
    machine.sources.write_text("deb http://security.example.test/debian-security trixie-security main\n")
    write(machine.system / "etc/apt/sources.list.d" / name, sources)
    machine.configure_apt(
        f'APT::Default-Release "bookworm"; APT::Update::Post-Invoke {{ "touch {machine.system}/hook"; }};'
    )
    before = contents(machine.system)
    machine.shell("provide_http3_libraries")
    assert machine.version() == "1.20.0"
    assert (machine.libraries / "sources").read_text() == "nghttp3 (= 1.20.0)\nngtcp2 (= 1.20.0)\n"
    assert (machine.libraries / "licenses/ngtcp2").read_text() == "MIT\n"
    assert archive.hosts() == {"mirror.example.test"}
    assert contents(machine.system) == before
    assert machine.leftovers() == []


def test_a_third_party_that_uses_debians_names_is_passed_over(machine, archive):
    archive.publish()
    machine.sources.write_text(THIRD_PARTY + ONE_LINE)
    machine.shell("fetch_http3_libraries")
    assert machine.version() == "1.20.0"

    # Once apt has lists, they say whose each source is.
    archive.publish(suite="bookworm")
    machine.shell("apt-get update", check=False)
    assert machine.shell("debian_mirrors").stdout == f"{MIRROR}/\n"


def test_a_system_with_no_debian_source_is_given_debians_own_mirror(machine):
    machine.sources.write_text("deb http://derivative.example.test/ubuntu noble main\n")
    assert machine.shell("debian_mirrors").stdout == "http://deb.debian.org/debian/\n"


@pytest.mark.parametrize("fault", ["unsigned", "stranger", "altered", "absent"])
def test_only_what_debian_signed_is_unpacked_however_lax_the_system(fault, machine, archive):
    machine.sources.write_text(f"deb [trusted=yes] {MIRROR} bookworm main\n")
    machine.configure_apt('Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";')
    archive.gpg("--output", machine.keyring.with_name("stranger.gpg"), "--export", "stranger")
    if fault != "absent":
        archive.publish(signer={"unsigned": None, "stranger": "stranger", "altered": "debian"}[fault])
    if fault == "altered":
        deb = archive.root / "pool/libngtcp2-dev_1.20.0.deb"
        data = deb.read_bytes()
        deb.write_bytes(data[:24] + b"2" + data[25:])  # A member's date, so that it would still unpack.

    assert "Could not fetch" in machine.shell("provide_http3_libraries").stderr
    assert archive.hosts() == {"mirror.example.test"}
    assert not machine.libraries.exists()
    assert machine.leftovers() == []


@pytest.mark.parametrize(
    ("system", "setting", "fetches"),
    [
        (("1.15.0", "1.12.0"), "", False),
        (("1.14.0", "1.12.0"), "", True),
        (("0.12.1", "0.8.0"), "OFF", False),
    ],
)
def test_nothing_is_fetched_that_is_not_needed(system, setting, fetches, machine, archive):
    archive.publish()
    machine.install_libraries(*system)
    machine.env["TWOSTEP_HTTP3"] = setting
    machine.shell("provide_http3_libraries")
    assert bool(archive.requests) == machine.libraries.exists() == fetches
    archive.requests.clear()
    machine.shell("provide_http3_libraries")
    assert archive.requests == []


def test_a_refresh_that_fails_or_is_interrupted_keeps_the_old_libraries(machine, archive):
    archive.publish("1.20.0")
    machine.shell("fetch_http3_libraries")
    before = contents(machine.libraries)

    archive.publish("1.21.0", signer="stranger")
    assert machine.shell("fetch_http3_libraries", check=False).returncode != 0
    assert contents(machine.libraries) == before

    archive.publish("1.21.0")
    archive.may_send_packages.clear()
    command = machine.command("fetch_http3_libraries")
    with subprocess.Popen(command, env=os.environ | machine.env, start_new_session=True) as fetch:
        wait_until(lambda: archive.requests[-1].endswith("1.21.0.deb"), "the download")
        os.killpg(fetch.pid, signal.SIGTERM)
    wait_until(lambda: not machine.leftovers(), "the script to clean up")
    assert contents(machine.libraries) == before

    archive.may_send_packages.set()
    machine.shell("fetch_http3_libraries")
    assert machine.version() == "1.21.0"


def test_a_package_that_apt_lacks_is_named_and_does_not_stop_the_others(machine, archive):
    archive.publish(suite="bookworm")
    machine.shell("apt-get update")
    result = machine.shell("offered_packages no-such-package libngtcp2-dev libng")
    assert result.stdout == "libngtcp2-dev\n"
    assert result.stderr.endswith(": no-such-package libng\n")

    archive.requests.clear()
    assert machine.shell("install_packages no-such-package").stderr.endswith(": no-such-package\n")
    assert archive.requests == []


# CMake


def test_a_build_without_the_libraries_says_so_and_takes_them_up_when_they_come(machine, archive):
    result = machine.cmake()
    assert result.returncode == 0 and "Building without HTTP/3" in result.stderr
    assert not machine.has_http3()

    archive.publish("1.20.0")
    machine.shell("provide_http3_libraries")
    assert machine.has_http3()

    (machine.libraries / "lib/libngtcp2.a").write_text("for another toolchain")
    assert "do not link" in " ".join(machine.cmake().stderr.split())

    archive.publish("1.14.0")
    machine.shell("fetch_http3_libraries")
    assert "too old" in " ".join(machine.cmake().stderr.split())
    assert not machine.has_http3()


def test_on_demands_libraries_that_are_new_enough_and_off_ignores_them(machine):
    machine.install_libraries("1.15.0", "1.12.0")
    assert machine.cmake("-DTWOSTEP_HTTP3=ON").stderr == ""
    assert machine.has_http3()

    assert machine.cmake("-DTWOSTEP_HTTP3=OFF").stderr == ""
    assert not machine.has_http3()

    machine.install_libraries("1.15.0", "1.11.0")
    result = machine.cmake("-DTWOSTEP_HTTP3=ON")
    assert result.returncode != 0 and "HTTP/3 needs ngtcp2" in result.stderr
    assert "must be AUTO, ON or OFF" in machine.cmake("-DTWOSTEP_HTTP3=yes").stderr
