"""`twostep check` as an operator or a deployment script sees it."""

import socket

import yaml

from harness import run_twostep


def write_config(folder, ca, **more):
    config = {
        "listeners": [{"address": "127.0.0.1:443", "upstream": "app"}],
        "tls": {"certificates": [ca.default.config]},
        "upstreams": {"app": {"servers": ["127.0.0.1:8080"]}},
    }
    path = folder / "twostep.yaml"
    path.write_text(yaml.safe_dump(config | more))
    return path


def test_the_output_is_yaml_that_checks_to_the_same_output(ca, tmp_path):
    first = run_twostep("check", "-c", write_config(tmp_path, ca), check=True)
    effective = yaml.safe_load(first.stdout)
    assert effective["timeouts"]["idle"] == "75s"
    assert effective["tls"]["min_version"] == "1.2"
    assert "ECDSA P-256" in first.stdout
    assert "PRIVATE KEY" not in first.stdout

    (tmp_path / "effective.yaml").write_text(first.stdout)
    assert run_twostep("check", "-c", tmp_path / "effective.yaml").stdout == first.stdout


def test_nothing_is_bound_or_written(ca, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        listeners = [{"address": f"127.0.0.1:{busy.getsockname()[1]}", "upstream": "app"}]
        path = write_config(tmp_path, ca, listeners=listeners, pid_file="pid", log={"access": "access.log"})
        run_twostep("check", "-c", path, check=True)
    assert list(tmp_path.iterdir()) == [path]


def test_errors_go_to_standard_error_with_status_2(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "listeners: [{address: ':80', mode: redirect}]\nworker: 1\nlog: {level: 7}\n"
    )
    result = run_twostep("check", "-c", "a.yaml", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.splitlines() == [
        'a.yaml:2:1: unknown key "worker"; did you mean workers?',
        'a.yaml:3:14: level: unknown value "7"; write debug, info, warning or error',
    ]


def test_a_missing_file_is_named(tmp_path):
    result = run_twostep("check", "-c", tmp_path / "none.yaml")
    assert result.returncode == 2
    assert "none.yaml: No such file or directory" in result.stderr


def test_a_warning_leaves_the_output_and_the_status_alone(ca, tmp_path):
    upstreams = {"app": {"servers": ["127.0.0.1:8443"], "tls": {"verify": False}}}
    result = run_twostep("check", "-c", write_config(tmp_path, ca, upstreams=upstreams), check=True)
    assert "pose as this backend" in result.stderr
    assert yaml.safe_load(result.stdout)["upstreams"]["app"]["tls"] == {"verify": False}
