"""Follows the remedy that each message about listeners, routes, upstreams or the process gives."""

import pytest

from harness.remedies import BASE, Remedy, edit, follow, listener, top

LISTENERS = '[{address: "127.0.0.1:443", upstream: app}]'


def listeners(text):
    return BASE.replace(LISTENERS, text)


def address(text):
    return BASE.replace('"127.0.0.1:443"', text)


def route(keys):
    return listener(f"routes: [{{{keys}}}]")


def prefix(text):
    return route(f"path_prefix: '{text}'")


def host(text):
    return route(f"host: '{text}'")


def headers(rules):
    return route(f"request_headers: {{{rules}}}")


def servers(text):
    return BASE.replace('["127.0.0.1:8080"]', text)


def upstream(keys):
    return servers(f'["127.0.0.1:8080"], {keys}')


def second_listener(keys):
    return listeners(f"[{{address: ':443', name: a, upstream: app}}, {{upstream: app, {keys}}}]")


LISTENING = {
    "no listeners": Remedy(r"listeners is missing; .*(\[.*\])", BASE.partition("\n")[2], listeners(r"\1")),
    "an empty list": edit(listeners, "[]", r"add one such as (\{.*\})", r"[\1]"),
    "a value for listeners": edit(listeners, "':443'", r"like listeners: (.*)", r"\1"),
    "no address": edit(listeners, "[{upstream: app}]", r'(address: ".*")', r"[{upstream: app, \1}]"),
    "only a port": edit(address, "443", r'write (".*") to listen', r"\1"),
    "no port": edit(address, "0.0.0.0", "write HOST:PORT", "0.0.0.0:443"),
    "a bad port": edit(address, "0.0.0.0:99999", r"up to (\d+)", r"0.0.0.0:\1"),
    "a name to listen on": edit(address, "a.test:443", r'or (".*") to listen', r"\1"),
    "bare IPv6": edit(address, "'::1:443'", r'its port as (".*")', r"\1"),
    "no socket path": edit(address, "'unix:'", r"write (unix:\S+)", r"\1"),
    "a long socket path": edit(address, "unix:/" + "a" * 200, "at most 107 bytes", "unix:/" + "a" * 106),
    "a clash": edit(second_listener, "address: '[::1]:443'", "choose another port", "address: '[::1]:444'"),
    "a name twice": edit(second_listener, "address: ':1', name: a", "its own name", "address: ':1', name: b"),
    "a long name": edit(listener, "name: " + "a" * 256, "1 to 255 bytes", "name: " + "a" * 255),
    "nothing to serve": edit(listeners, "[{address: ':443'}]", "add upstream: NAME", LISTENERS),
    "no balancers": edit(listener, "proxy_protocol: {}", r"(from: \[.*\])", r"proxy_protocol: {\1}"),
    "no protocols": edit(listener, "alpn: []", r"write (\[.*\])", r"alpn: \1"),
    "another protocol": edit(listener, "alpn: [imap]", "or use (mode: tcp)", r"alpn: [imap], \1"),
    "TLS off": Remedy("without TLS; remove this key", listener("tls: off"), BASE),
    "no certificate": Remedy(
        "no certificate; add (tls: .*), or ",
        BASE.partition("tls:")[0],
        BASE.partition("tls:")[0] + r"\1",
        then="cp cert fullchain.pem; cp key privkey.pem",
    ),
    "no certificate, and ACME will do": Remedy(
        "no certificate; add .*, or (tls: .*)", BASE.partition("tls:")[0], BASE.partition("tls:")[0] + r"\1"
    ),
}

ROUTES = {
    "a value for routes": edit(listener, "routes: /api", "like (routes: .*)", r"\1"),
    "no slash": edit(prefix, "api", r"such as (\S+)", r"\1"),
    "a star": edit(prefix, "/api/*", "leave out the star", "/api/"),
    "an encoded prefix": edit(prefix, "/a%20b", "write it decoded", "/a b"),
    "dots": edit(prefix, "/a/../b", "shortest form", "/b"),
    "a URL for a host": edit(host, "https://a.test", r"such as (\S+),", r"\1"),
    "a star inside a host": edit(host, "a*.test", r'as in "(.*)"', r"\1"),
    "a host in Unicode": edit(host, "bücher.test", "xn-- form", "xn--bcher-kva.test"),
    "no URL": edit(route, "redirect: a.test", r"write (\S+) or", r"redirect: '\1'"),
    "nothing to strip": edit(
        route, "strip_prefix: true", "add path_prefix", "path_prefix: /a, strip_prefix: on"
    ),
    "no body": edit(route, "max_body: 0", "remove the key", ""),
    "nobody allowed": edit(route, "allow: []", "remove the key", ""),
    "a name for a network": edit(
        route, "allow: [lan]", r"write (\S+), (\S+) or (\S+)", r"allow: [\1, \2, '\3']"
    ),
    "host bits": edit(route, "deny: [10.0.0.1/8]", r"write (\S+) for .* or (\S+) for", r"deny: [\1, \2]"),
    "a long block": edit(route, "deny: [10.0.0.0/33]", r"0 to (\d+)", r"deny: [10.0.0.0/\1]"),
    "twin routes": edit(listener, "routes: [{}, {path_prefix: /}]", "change host", "routes: [{}, {host: a}]"),
    "a misspelt upstream": edit(route, "upstream: ap", r"did you mean (.*)\?", r"upstream: \1"),
    "no upstreams": Remedy(
        "as in (upstreams: .*)",
        BASE.replace("upstreams:", "x-:"),
        BASE.replace("upstreams:", r"\1\nx-:"),
    ),
    "a space in a header": edit(headers, "remove: [X A]", "letters, digits and hyphens", "remove: [X-A]"),
    "a framing header": edit(headers, "remove: [TE]", "remove this rule", ""),
    "removing Host": edit(headers, "remove: [Host]", "set it on the request", "set: {Host: a.test}"),
    "a pattern of headers": edit(headers, "remove: [X-*]", "list each header", "remove: [X-A, X-B]"),
    "a line break": edit(headers, r'set: {A: "a\nb"}', "on one line", "set: {A: a b}"),
    "set twice": edit(headers, "set: {A: a, a: b}", "keep one", "set: {A: a}"),
    "a URL for Host": edit(headers, "set: {Host: a/b}", "NAME:PORT", "set: {Host: 'a:1'}"),
    "a hidden value": edit(headers, "set: {Key: <hidden>}", "write the real one", "set: {Key: real}"),
    "Host in a response": edit(
        route, "response_headers: {set: {Host: a}}", r"move this to (\w+)", r"\1: {set: {Host: a}}"
    ),
}

UPSTREAMS = {
    "no servers": edit(servers, "[]", "write servers: (.*)", r"\1"),
    "a URL": edit(servers, "['http://app:80']", "only HOST:PORT", "[app:80]"),
    "only a server's port": edit(servers, "[8080]", r"write (\S+) or", r"[\1]"),
    "no host": edit(servers, "[':8080']", r"write (\S+) for", r"[\1]"),
    "port 0": edit(servers, "[app:0]", "the port that the server listens on", "[app:80]"),
    "a server twice": edit(
        servers, "[app:80, app:80]", "once, with a weight", "[{address: app:80, weight: 2}]"
    ),
    "no path to check": edit(upstream, "health: {path: ok}", r"such as (\S+),", r"health: {path: \1}"),
    "unverified": edit(upstream, "tls: {verify: false}", "with ca instead", "tls: {ca: ca}"),
    "empty tls": edit(upstream, "tls: ", r"write (\w+),", r"tls: \1"),
    "no suites": edit(upstream, "tls: {ciphers: []}", "remove the key", "tls: {}"),
    "no name to verify": edit(
        servers, "['unix:/a'], tls: on", "add server_name", "['unix:/a'], tls: {server_name: a}"
    ),
}

PROCESS = {
    "workers": edit(top, "workers: 0", "or (auto)", r"workers: \1"),
    "kernel": edit(top, "kernels: {aes_gcm: x}", r"write .* or (\w+)", r"kernels: {aes_gcm: \1}"),
    "user": edit(top, "user: no-such-user", "or name another", "user: root"),
    "access log": edit(top, "log: {access: true}", r"write (\w+),", r"log: {access: \1}"),
}

REMEDIES = LISTENING | ROUTES | UPSTREAMS | PROCESS


@pytest.mark.parametrize("name", REMEDIES)
def test_check_passes_once_its_remedy_is_followed(tmp_path, ca, name):
    follow(REMEDIES[name], tmp_path, ca)
