#include "config/site.h"
#include "config/yaml/document.h"

namespace twostep::config {
namespace {

class Faults : public Site {
 protected:
  /// Expects one message, which starts with `place` and holds `words`.
  static void expect_one(const std::vector<std::string>& messages, std::string_view place,
                         std::string_view words, std::string_view yaml) {
    const bool found = messages.size() == 1 && messages[0].starts_with("t.yaml:" + std::string(place)) &&
                       messages[0].find(words) != std::string::npos &&
                       messages[0].find("; ") != std::string::npos;
    EXPECT_TRUE(found) << "wanted " << place << " " << words << "\ngot " << joined(messages)
                       << yaml.substr(0, 500);
  }

  void refuses(std::string_view yaml, std::string_view place, std::string_view words) const {
    const Loaded loaded = load(yaml);
    EXPECT_FALSE(loaded.config);
    expect_one(loaded.errors, place, words, yaml);
  }

  void top(std::string_view keys, std::string_view words) const {
    refuses(file_with({.top = keys}), "1:", words);
  }
  void listener(std::string_view keys, std::string_view words) const {
    refuses(file_with({.listener = keys}), "3:", words);
  }
  void route(std::string_view keys, std::string_view words) const {
    refuses(file_with({.route = keys}), "7:", words);
  }
  void tls(std::string_view keys, std::string_view words) const {
    refuses(file_with({.tls = keys}), "10:", words);
  }
  void upstream(std::string_view keys, std::string_view words) const {
    refuses(file_with({.upstream = keys}), "14:", words);
  }

  void address(std::string_view text, std::string_view words) const {
    refuses(fmt::format("listeners:\n  - mode: redirect\n    address: {}\n", text), "3:", words);
  }
  void servers(std::string_view text, std::string_view words) const {
    refuses(fmt::format("{}upstreams:\n  app:\n    servers: {}\n", kRedirect, text), "4:", words);
  }

  void warns(const Parts& parts, std::string_view place, std::string_view words) const {
    const Loaded loaded = load(file_with(parts));
    EXPECT_TRUE(loaded.config) << joined(loaded.errors);
    expect_one(loaded.warnings, place, words, file_with(parts));
  }

  static constexpr std::string_view kRedirect = "listeners: [{address: ':80', mode: redirect}]\n";
};

TEST_F(Faults, Compression) {
  route("compress: gzip", "write true, false, or a map");
  route("compress: {encodings: [deflate]}", "zstd, br or gzip");
  route("compress: {encodings: []}", "list some of zstd, br and gzip");
  route("compress: {levels: {br: 11}}", "from 1 to 6");
  route("compress: {types: [html]}", "is not a media type");
  route("compress: {types: [text/event-stream]}", "is never compressed");
}

TEST_F(Faults, AllAreReportedInOneRunInTheOrderOfTheFile) {
  const Loaded loaded = load(R"(listeners:
  - adress: ":443"
    upstream: ap
tls:
  certificates:
    - {cert: missing.pem}
  min_version: 1.1
upstreams:
  app: {servers: [127.0.0.1]}
workers: 2
workers: 3
timeouts: {idle: 10}
)");
  EXPECT_EQ(joined(loaded.errors), fmt::format(R"(t.yaml:2:5: unknown key "adress"; did you mean address?
t.yaml:3:15: unknown upstream "ap"; did you mean app?
t.yaml:6:14: cert: cannot read {}: No such file or directory; create it or correct the path, which starts at this file's folder
t.yaml:7:16: min_version: twostep does not speak version "1.1"; write "1.2" or "1.3"
t.yaml:9:19: servers: "127.0.0.1" has no port; write HOST:PORT
t.yaml:11:1: duplicate key "workers", first given on line 10; keep one of them
t.yaml:12:18: idle: "10" is not a duration; write a number and a unit, as in 500ms, 10s, 5m or 1h
)",
                                               folder_ / "missing.pem"));
}

TEST_F(Faults, TextThatIsYamlSyntaxIsToldToBeQuoted) {
  tls("ciphers: [AES128|CHACHA20]:AES256", R"(quotes: "[AES128|CHACHA20]:AES256")");
  tls("ciphers: [AES128|CHACHA20]:[AES256|AES128] # mine", R"(quotes: "[AES128|CHACHA20]:[AES256|AES128]")");
  tls("ciphers: AES256:[AES128|CHACHA20]:NOPE", "NOPE");
  tls("ciphers: [AES128|CHACHA20]", "put them in quotes");
  tls("ciphers: [ECDHE+AESGCM, !aNULL , CHACHA20]", R"("!aNULL" as a tag)");
  tls("ciphers: [ECDHE+AESGCM, @SECLEVEL=2]", R"(quotes: "@SECLEVEL=2")");
  tls("hosts: [{names: [a.test, *.b.test]}]", R"(quotes: "*.b.test")");
  route("host: *.example.test", R"(quotes: "*.example.test")");
  address("[::]:443", R"(quotes: "[::]:443")");
  address("*:443", "quotes");
  servers("[[::1]:8080]", R"(quotes: "[::1]:8080")");
  servers("[127.0.0.1:80, [2001:db8::1]:8080]", R"(quotes: "[2001:db8::1]:8080")");
}

TEST_F(Faults, BrokenYaml) {
  refuses("log:\n\tlevel: info\n", "2:", "tab");
  refuses("log:\n  level: info\n \tformat: text\n", "3:", "tab");
  refuses("log: {level: info\nworkers: 1\n", "", "missing }");
  refuses("log:\n    level: info\n  format: text\n", "3:", "indentation");
  refuses(std::string(kRedirect) + "---\nworkers: 1\n", "3:1", "second YAML document");
  refuses(std::string(kRedirect) + "pid_file: \"a.pid\nworkers: 1\n", "2:", "closing quote");
  refuses(",", "1:", "invalid YAML");
  refuses("# a\rworkers: 1\r", "1:4", "carriage return");
  refuses("```yaml\nworkers: 1\n```\n", "1:1", "Markdown");
  refuses("workers:\u00a01\nlog: {}\n", "2:", "line 1 holds a no-break");
  top("workers: *cpus", "&name");
  top("x-a: &a [*a]", "inside its own anchor");
  top("log: {<<: 3}", "merges only maps");
  top("log: {level:debug}", "write level: with a space");
  top("log: {level: \u201cinfo\u201d}", "curly quotes");
  top("log: {level:\u00a0info}", "no-break");
  top("pid_file: caf\xe9.pid", "UTF-8");
  top(R"(pid_file: "a\0b")", "control character");
  top("workers: 1\x04", "not text");
}

TEST_F(Faults, WrongShapes) {
  refuses("", "1:1", "listeners is missing");
  refuses("# nothing\n---\n", "1:1", "listeners is missing");
  refuses("- a\n", "1:1", "the file takes a map");
  refuses("listeners: []\n", "1:1", "listeners is empty");
  refuses("listeners: {address: ':80'}\n", "1:1", "start each entry with a dash");
  refuses("listeners: [':80']\n", "1:13", "takes a map");
  top("workers:", "empty value");
  top("workers: [1]", "not a list");
  top("workers: {a: 1}", "not a map");
  top("metrics: 127.0.0.1:9145", "pairs with address");
  top("backends: {}", "the keys here are workers, user");
  servers("127.0.0.1:80", R"(write servers: ["127.0.0.1:80"])");
}

TEST_F(Faults, TopLevelValues) {
  top("workers: 0", "1 to 1024, or auto");
  top("workers: 1.5", "whole number");
  top("user: no-such-user", "no user");
  top("pid_file: none/a.pid", "create that folder");
  top("log: {access: webroot}", "is a folder");
  top("log: {access: true}", "stdout, a path or off");
  top("log: {access: []}", "not a list");
  top("log: {level: verbose}", "debug, info, warning or error");
  top("kernels: {aes_gcm: quantum}", "boringssl");
  top("limits: {header_bytes: 12}", "out of range");
  top("limits: {connections: -1}", "whole number");
  top("timeouts: {idle: 0s}", "out of range");
  top("trusted_proxies: [10.0.0.1/8]", "10.0.0.0/8");
  top("metrics: {address: ':443'}", "clashes with the listener on 127.0.0.1:443");
}

TEST_F(Faults, Addresses) {
  address("443", R"(write ":443")");
  address("0.0.0.0", "no port");
  address("0.0.0.0:65536", "bad port");
  address("example.test:443", "not an IP address");
  address("'::1:443'", "[::1]:443");
  address("unix:/" + std::string(107, 'a'), "too long");
  servers("[]", "servers is empty");
  servers("['http://app:80']", "is a URL");
  servers("[app:0]", "port 0");
  servers("[127.0.0.256:80]", "not a host name");
  servers("[App:80, app:80]", "twice");
  servers("[{address: app:80, weight: 1000001}]", "out of range");
  servers("[{weight: 2}]", "address is missing");
}

TEST_F(Faults, Overload) {
  top("limits: {memory: 64}", "or auto");
  top("limits: {memory: 50%}", "or auto");
  top("limits: {connections_per_address: 0}", "out of range");
  top("limits: {handshakes_per_address: 50}", "write handshakes_per_address: {requests: 10, per: 1s}");
  route("rate_limit: 10r/s", "write rate_limit: {requests: 10, per: 1s}");
  route("rate_limit: {per: 1s}", "requests is missing");
  route("rate_limit: {requests: 1, per: 1d, burst: 5000}", "ten years");
  route("rate_limit: {requests: 1, by: X-Api-Key}", "by: {header: X-Api-Key}");
  route("rate_limit: {requests: 1, by: {header: Host}}", "give each host a route");
  upstream("max_connections: 0", "out of range");
}

TEST_F(Faults, Listeners) {
  listener("mode: udp", "http, tcp or redirect");
  listener("https_port: 443", "no effect in http mode");
  listener("alpn: [h3]", "does not speak");
  listener("proxy_protocol: true", "from");
  listener("proxy_protocol: {from: []}", "from is empty");
  listener("timeouts: {drain: 1s}", "only at the top level");
  listener("tls: off", "without TLS");
  listener("tls: {certificates: []}", "no certificate");
  refuses(file_with({.listener = "mode: tcp", .route = "path_prefix: /a"}), "7:9", "no effect in tcp mode");
  refuses("listeners: [{address: ':80', mode: redirect, upstream: a}]", "1:46", "no effect in redirect mode");
  refuses("listeners: [{address: ':80', mode: redirect, acme_webroot: site.pem}]", "1:", "not a folder");
  refuses("listeners:\n- {address: ':80', mode: redirect}\n- {address: '[::1]:80', mode: redirect}",
          "3:", "clashes");
  refuses("listeners:\n- &a {address: ':80', mode: redirect, name: a}\n- {<<: *a, address: ':81'}",
          "2:", "its own name");
}

TEST_F(Faults, Routes) {
  for (const char* prefix : {"/a/../b", "/a/..", "/./a", "//", "/a//b"})
    route(fmt::format("path_prefix: {}", prefix), "shortest form");
  for (const char* prefix : {"/a?b", "/a%2fb", "/a;b", "/a\\b"})
    route(fmt::format("path_prefix: {}", prefix), "plain path");
  route("path_prefix: api", "slash");
  route("path_prefix: /api/*", "leave out the star");
  route("host: example.test:443", "without scheme, port or path");
  route("host: a.*.test", "whole first label");
  route("host: b\u00fccher.test", "xn--");
  route("redirect: example.test", "not a URL");
  route(R"(redirect: "https://a.test/\r\nX: y")", "not a URL");
  route("strip_prefix: true", "no prefix");
  route("strip_prefix: maybe", "true or false");
  route("max_body: 1,000", "not a size");
  route("allow: []", "allow is empty");
  route("timeouts: {handshake: 1s}", "no effect on a route");
  refuses(file_with({.route = "{redirect: /a, upstream: app}\n      - host: b"}), "7:", "beside redirect");
  refuses(
      file_with({.route = "{host: A.test., path_prefix: /a/}\n      - <<: {host: a.test, path_prefix: /a}"}),
      "8:", "line 7");
  refuses("listeners: [{address: ':1', tls: {certificate_directory: certs}, routes: [{host: a}]}]",
          "1:", "upstream is missing");
}

TEST_F(Faults, RouteMatches) {
  route("path: login", "slash");
  route("host: []", "host is empty");
  route("host: [a.test, 'a.test:1']", "without scheme, port or path");
  route("methods: []", "methods is empty");
  route("methods: GET|POST", "not a method");
  route("methods: [ANY]", "for every method");
  const auto routes = [&](std::string_view first, std::string_view second, std::string_view place,
                          std::string_view words) {
    refuses(file_with({.route = fmt::format("{}\n      - {}", first, second)}), place, words);
  };
  routes("{path: /a, path_prefix: /a}", "host: b", "7:", "beside path");
  routes("{path: /a, strip_prefix: true}", "host: b", "7:", "no prefix");
  routes("{host: [a, b]}", "host: [c, B]", "8:", "line 7 matches the same requests");
  routes("{methods: [GET]}", "methods: [head]", "8:", "the same HEAD requests");
}

TEST_F(Faults, OwnAnswers) {
  route("redirect: {to: /a, status: 303}", "301, 302, 307 or 308");
  route("redirect: {status: 301}", "to is missing");
  route("respond: {status: 101}", "200");
  route("respond: {status: 204, body: a}", "with status 204");
  route("respond: {file: down.html, body: a}", "beside file");
  route("respond: {file: absent.html}", "cannot read");
  route("respond: {body: {ok: true}}", "single quotes");
  route("respond: {headers: {Content-Length: 1}}", "writes it itself");
  refuses(file_with({.route = "{respond: {}, upstream: app}\n      - host: b"}), "7:", "beside respond");
  listener("error_pages: {200: down.html}", "400 to 599");
  listener("error_pages: {5xx: down.html}", "its own key");
  listener("error_pages: {502: certs}", "is a folder");
}

TEST_F(Faults, OneInADefaultIsReportedOnceAtItsOwnLine) {
  const auto defaults = [&](std::string_view keys, std::string_view words) {
    refuses(file_with({.listener = fmt::format("route_defaults: {{{}}}", keys),
                       .route = "{host: a, request_headers: {set: {A: b}}}\n      - host: b"}),
            "3:", words);
  };
  defaults("max_body: lots", "not a size");
  defaults("max_bodi: 1", "did you mean max_body");
  defaults("request_headers: {set: {TE: x}}", "writes it itself");
  defaults("request_headers: {sett: {A: x}}", "did you mean set");
  defaults("deny: [nobody]", "nobody");
  for (const char* keys : {"host: a", "path: /a", "path_prefix: /a", "methods: [GET]", "upstream: app"})
    defaults(keys, "no effect in route_defaults");
}

TEST_F(Faults, HeaderRules) {
  for (const char* name : {"Content-Length", "transfer-encoding", "Connection", "Upgrade", "TE"}) {
    route(fmt::format("request_headers: {{set: {{{}: x}}}}", name), "writes it itself");
    route(fmt::format("response_headers: {{remove: [{}]}}", name), "writes it itself");
  }
  route("request_headers: {set: {'X Env': a}}", "not a header name");
  route("request_headers: {set: {':path': a}}", "not a header name");
  route("request_headers: {set: {X-A: a, x-a: b}}", "set twice");
  route(R"(request_headers: {set: {X-A: "a\r\nB: c"}})", "line break");
  route("request_headers: {set: {X-A: }}", "empty value");
  route("request_headers: {set: {Host: a/b}}", "not a host");
  route("request_headers: {remove: [Host]}", "cannot be removed");
  route("response_headers: {set: {Host: a}}", "request_headers");
}

TEST_F(Faults, Tls) {
  refuses(file_with({.tls = "ciphers:\n    - ECDHE+AESGCM\n    - ECDHE-RSA-CHACHA20-POLY130"}), "12:7",
          "ECDHE-RSA-CHACHA20-POLY1305");
  tls("ciphers: []", "ciphers is empty");
  tls("key_exchanges: [X25519, x25519]", "twice");
  tls("record_size: 16385", "dynamic, stepped or");
  tls("record_steps: {sizes: [4000, 1000]}", "smallest first");
  tls("tickets: {rotate: 1500ms}", "whole seconds");
  tls("tickets: {secret_file: site.pem}", "site.pem");
  tls("ech: ech.key", "{key_file: ech.key}");
  tls("ech: {}", "key_file is missing");
  tls("ech: {key_file: site.pem}", "twostep ech-key");
  tls("client_auth:", "ca is missing");
  tls("client_auth: {ca: privkey.pem}", "privkey.pem");
  tls("certificate_directory: none", "No such file");
  tls("hosts: [{names: [a.test]}, {names: [A.test]}]", "already listed");
  tls("hosts: [{names: [a.test], record_size: 1000}]", "unknown key");
  listener("tls: {certificates: [{cert: fullchain.pem}]}", "fullchain.pem");
}

TEST_F(Faults, Leanings) {
  tls("leanings: [{leaning: chacha}]", "no condition");
  tls("leanings: [{networks: [10.0.0.0/8]}]", "leaning");
  tls("leanings: [{leaning: chacha20, names: [a.test]}]", "aes or chacha");
  tls("leanings: [{leaning: aes, networks: []}]", "at least one");
  tls("leanings: [{leaning: aes, fingerprints: [cd08e31494f9531f560d64c695473da9]}]", "no JA4 fingerprint");
}

TEST_F(Faults, Upstreams) {
  upstream("protocol: grpc", "http1 or http2");
  upstream("proxy_protocol: true", "v1 or v2");
  upstream("tls:", "true, false");
  upstream("tls: {key: proxy.key}", "without cert");
  upstream("tls: {verify: false, ca: internal.pem}", "verify: false");
  upstream("health: {type: tcp, path: /}", "tcp check");
  upstream("health: {path: healthz}", "not a path");
  refuses(std::string(kRedirect) + "upstreams: {a: {servers: [unix:/a], tls: true}}", "2:", "server_name");
}

TEST_F(Faults, Warnings) {
  EXPECT_EQ(joined(load(file_with({})).warnings), "");
  warns({.upstream = "tls: {verify: false}"}, "14:", "pose as this backend");
  warns({.listener = "tls: {client_auth: {ca: clients.pem}}",
         .tls = "hosts: [{names: [a.test], client_auth: off}]"},
        "3:", "entry for a.test overrides");
  warns({.route = "max_body: 0"}, "7:", "refuses every request body");
  warns({.route = "request_headers: {set: {X-Real-IP: $remote_addr}}"}, "7:", "from set to template");
  warns({.tls = "ciphers: '[ECDHE-RSA-AES128-GCM-SHA256|ECDHE-RSA-CHACHA20-POLY1305]'"}, "4:", "ECDSA P-256");
}

TEST_F(Faults, AFaultInAnAnchorIsReportedOnce) {
  refuses(file_with({.top = "x-t: &t {idle: soon}", .listener = "timeouts: *t", .route = "timeouts: *t"}),
          "1:16", "soon");
}

TEST_F(Faults, InputPastALimitIsRefused) {
  std::string laughs = "x-0: &a0 [ha, ha]\n";
  for (int i = 1; i < 64; ++i) laughs += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  refuses(laughs, "", "aliases expanded");

  std::string echoes = "x-a: &a " + std::string(1 << 16, 'a') + "\nx-b:\n";
  for (size_t i = 0; i < kMaxFileSize >> 16; ++i) echoes += "- *a\n";
  refuses(echoes, "", "aliases expanded");

  refuses("[" + std::string(kMaxValues, ':'), "1:", "punctuation marks");
  refuses(std::string(100'000, '['), "1:", "nested");
  refuses(std::string(kMaxNesting + 1, '[') + std::string(kMaxNesting + 1, ']'), "1:33", "nested");
  std::string dashes;
  for (int i = 0; i < 10'000; ++i) dashes += "- ";
  refuses(dashes, "1:", "nested");
  refuses(std::string(kMaxFileSize + 1, '#'), "1:1", "16 MiB");
  EXPECT_NE(joined(load_file("/dev/zero").errors).find("larger than the limit"), std::string::npos);
}

TEST_F(Faults, AFloodOfErrorsIsCutShort) {
  std::string yaml(kRedirect);
  for (int i = 0; i < 1000; ++i) yaml += fmt::format("key{}: 1\n", i);
  const Loaded loaded = load(yaml);
  ASSERT_EQ(loaded.errors.size(), Messages::kLimit + 1);
  EXPECT_NE(loaded.errors.back().find("left out"), std::string::npos);
}

}  // namespace
}  // namespace twostep::config
