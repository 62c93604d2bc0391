"""`cmake --install` and the Debian package, both made from the build under test."""

import gzip
import re
import shutil

import pytest

from harness import BINARY, ROOT, named, run

BUILD = BINARY.parent
pytestmark = pytest.mark.skipif(
    not (BUILD / "CPackConfig.cmake").exists(), reason="the binary is not in a build folder"
)


def assert_works(prefix, twostep, backend):
    program = prefix / "bin/twostep"
    proxy = twostep(to=backend(named("app")), program=program, cwd="/", env={"LD_LIBRARY_PATH": ""})
    assert proxy.fetch().body == b"app"

    for search_path in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "-d", program).stdout):
        assert all(folder.startswith("/") for folder in search_path.split(":")), search_path
    version = run(program, "--version").stdout.splitlines()[0]
    assert version in gzip.decompress((prefix / "share/man/man1/twostep.1.gz").read_bytes()).decode()
    assert (prefix / "lib/systemd/system/twostep.service").is_file()
    for example in ROOT.glob("config/**/*.yaml"):
        assert (prefix / "share/doc/twostep" / example.relative_to(ROOT)).is_file()


def test_an_installed_binary_proxies_and_etc_is_left_alone(tmp_path, twostep, backend):
    stage = tmp_path / "stage"
    run("cmake", "--install", BUILD, "--prefix", "/opt", env={"DESTDIR": str(stage)})
    assert [path.name for path in stage.iterdir()] == ["opt"]
    assert_works(stage / "opt", twostep, backend)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is no Debian system")
def test_the_unpacked_package_proxies_and_names_its_libraries(tmp_path, twostep, backend):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("twostep_*.deb")
    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    assert_works(root / "usr", twostep, backend)

    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert "libnghttp2-14 (>= " in depends
    assert ("android-libboringssl" in depends) == ("/android/libssl" in run("ldd", BINARY).stdout)
    bundled = "/.cache/http3/" in (BUILD / "cmake_install.cmake").read_text()
    linked_in = run("dpkg-deb", "--field", package, "Static-Built-Using").stdout
    for library in ("ngtcp2", "nghttp3"):
        assert (f"{library} (= " in linked_in) == bundled
        assert (root / "usr/share/doc/twostep/licenses" / library).is_file() == bundled
    (conffile,) = (root / "DEBIAN/conffiles").read_text().split()
    for path in [conffile, *re.findall(r"/usr/share/\S+", (root / conffile[1:]).read_text())]:
        assert (root / path[1:].rstrip(".")).is_file(), path


def test_the_package_makes_a_private_storage_and_a_purge_leaves_only_keys(tmp_path):
    """Runs the package's scripts over an /etc and a /var/lib of their own, where no systemd runs."""
    etc, state = tmp_path / "etc", tmp_path / "state"
    (etc / "twostep").mkdir(parents=True)
    state.mkdir()
    (etc / "passwd").write_text("root:x:0:0::/:/bin/sh\ntwostep:x:990:991::/:/bin/false\n")
    (etc / "group").write_text("root:x:0:\ntwostep:x:991:\n")
    mounts = 'mount -t tmpfs none /run && mount --bind "$0" /var/lib && mount --bind "$1" /etc && shift'
    isolated = ["unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', state, etc]
    if run(*isolated, "true", check=False).returncode != 0:
        pytest.skip("folders of the test's own need root and a mount namespace")

    def script(name, action):
        return run(*isolated, ROOT / "deploy/debian" / name, action).stderr

    storage = state / "twostep/acme-state"
    script("postinst", "configure")
    assert (storage.stat().st_uid, storage.stat().st_mode & 0o777) == (990, 0o700)
    assert storage.parent.stat().st_uid == 0  # certbot writes there as root.
    (storage / "account.pem").touch()
    script("postinst", "configure")
    assert "/var/lib/twostep/acme-state" in script("postrm", "purge")
    (storage / "account.pem").unlink()
    assert script("postrm", "purge") == "" and list(state.iterdir()) == []
