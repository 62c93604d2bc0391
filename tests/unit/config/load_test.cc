#include <sched.h>
#include <sys/stat.h>

#include <random>

#include "config/addresses.h"
#include "config/effective.h"
#include "config/machine.h"
#include "config/scalars.h"
#include "config/site.h"
#include "config/tls_settings.h"
#include "tls/cert/store.h"
#include "tls/client/context.h"
#include "tls/server/context.h"
#include "tls/ticket/keys.h"

namespace twostep::config {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;
using Load = Site;

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

tls::ServerOptions options_of(const Listener& listener) {
  return listener.tls->server_options(listener.alpn);
}

TEST_F(Load, TheSmallestFileGetsTheDefaults) {
  const auto config = load_file(folder_.write("twostep.yaml", source_file("config/minimal.yaml"))).config;
  ASSERT_TRUE(config);
  const Listener& listener = config->listeners.at(0);
  EXPECT_EQ(listener.name, "0.0.0.0:443");
  EXPECT_EQ(listener.upstream, 0U);
  const tls::ServerOptions& options = options_of(listener);
  EXPECT_EQ(options.alpn.protocols, tls::Alpn::http().protocols);
  EXPECT_EQ(options.policy.ciphers, tls::CipherList::defaults(tls::Version::kTls12));
  EXPECT_EQ(listener.tls->certificates->credentials.at(0)->files().key, folder_ / "privkey.pem");
  EXPECT_TRUE(listener.tls->tickets);
  EXPECT_FALSE(config->upstreams.at(0).tls);
  EXPECT_FALSE(config->metrics_address);
  EXPECT_EQ(config->log.access, "");
}

TEST_F(Load, TopLevelKeysArePassedOn) {
  const auto config = valid(file_with({.top = R"(workers: 3
user: nobody
pid_file: ./a.pid
kernels: {aes_gcm: boringssl}
trusted_proxies: [10.0.0.0/8, "::1"]
timeouts: {shutdown_delay: 2s, drain: 0}
limits: {connections: 1, handshakes: 2, header_bytes: 3KiB, header_count: 4, streams: 5, records_per_key: 6}
metrics: {address: "localhost:9145"}
log: {level: debug, format: json, access: access.log})"}));
  EXPECT_EQ(std::tie(config->workers, config->user, config->pid_file),
            std::tuple(3U, "nobody", folder_ / "a.pid"));
  EXPECT_EQ(config->trusted_proxies.at(1).to_string(), "::1/128");
  EXPECT_EQ(std::tie(config->shutdown_delay, config->drain), std::tuple(2s, 0s));
  const Limits& limits = config->limits;
  EXPECT_EQ(std::tie(limits.connections, limits.handshakes, limits.header_bytes, limits.header_count,
                     limits.streams),
            std::tuple(1U, 2U, 3072U, 4U, 5U));
  EXPECT_EQ(config->metrics_address->to_string(), "127.0.0.1:9145");
  EXPECT_EQ(std::tie(config->log.level, config->log.format, config->log.access),
            std::tuple(log::Level::kDebug, log::Format::kJson, folder_ / "access.log"));

  const tls::RecordOptions& records = config->listeners[0].tls->records;
  EXPECT_EQ(records.records_per_key, 6U);
  EXPECT_EQ(crypto::name(records.kernel(crypto::Cipher::kAes128Gcm)), "boringssl");
  EXPECT_EQ(crypto::name(records.kernel(crypto::Cipher::kAes256Gcm)), "boringssl");
  EXPECT_EQ(&records.kernel(crypto::Cipher::kChaCha20Poly1305),
            crypto::kernels(crypto::Cipher::kChaCha20Poly1305).front());
}

TEST_F(Load, ListenersAndRoutesArePassedOn) {
  const auto config = valid(source_file("config/full.yaml"));
  const Listener& web = config->listeners.at(0);
  EXPECT_TRUE(web.address.both_families);
  const Route& api = web.routes.at(0);
  EXPECT_EQ(std::tie(api.hosts.at(0), api.path_prefix, api.strip_prefix),
            std::tuple("*.example.test", "/api", true));
  EXPECT_EQ(config->upstreams.at(api.upstream.value()).name, "api");
  EXPECT_EQ(api.max_body, 100U << 20);
  EXPECT_EQ(api.allow.at(1).to_string(), "2001:db8::/32");
  EXPECT_EQ(api.deny.at(0).to_string(), "10.9.0.0/16");
  EXPECT_EQ(api.request_headers.set.at(0), std::pair(std::string("X-Env"), std::string("prod")));
  EXPECT_EQ(api.response_headers.remove, Strings{"Server"});
  EXPECT_EQ(web.routes.at(1).redirect, "https://example.test");
  EXPECT_FALSE(web.routes.at(1).upstream);

  const Listener& database = config->listeners.at(1);
  EXPECT_EQ(database.mode, Mode::kTcp);
  EXPECT_EQ(options_of(database).alpn.protocols, Strings{"postgresql"});
  EXPECT_EQ(database.proxy_protocol_from.at(0).to_string(), "10.0.0.0/24");
  EXPECT_FALSE(config->listeners.at(2).tls);
  EXPECT_EQ(config->listeners.at(2).acme_webroot, folder_ / "webroot/");
}

TEST_F(Load, UpstreamsArePassedOn) {
  const auto config = valid(source_file("config/full.yaml"));
  const Upstream& app = config->upstreams.at(0);
  EXPECT_EQ(std::tie(app.servers.at(0).weight, app.servers.at(1).weight, app.servers.at(2).backup),
            std::tuple(3U, 1U, true));
  EXPECT_EQ(std::tie(app.health->path, app.health->host), std::tuple("/healthz", "example.test"));
  const Upstream& api = config->upstreams.at(1);
  EXPECT_EQ(std::get<HostName>(api.servers.at(0).address).name, "api.internal");
  const tls::ClientOptions& options = api.tls.value().options;
  EXPECT_EQ(std::tie(options.server_name, options.alpn), std::tuple("api.internal", "h2"));
  EXPECT_TRUE(options.ca && options.credential && options.verify);
  EXPECT_EQ(config->upstreams.at(2).proxy_protocol, ProxyProtocol::kV2);

  const auto other = valid(file_with({.upstream = "tls: {verify: no}\n    resolve_interval: 3s\n    health: "
                                                  "{type: tcp, interval: 1s, timeout: 9s}"}));
  const Upstream& lax = other->upstreams.at(0);
  EXPECT_FALSE(lax.tls.value().options.verify);
  EXPECT_EQ(std::tie(lax.resolve_interval, lax.health->interval, lax.health->timeout),
            std::tuple(3s, 1s, 9s));
}

TEST_F(Load, TlsKeysArePassedOn) {
  const auto config = valid(file_with({.tls = R"(min_version: 1.3
  key_exchanges: [P-384, X25519]
  record_engine: boringssl
  record_size: 4KiB
  record_steps: {sizes: [100], records: 2, idle_reset: 3s}
  tickets: {rotate: 1m}
  client_auth: {ca: clients.pem, mode: optional})"}));
  const tls::ServerOptions& options = options_of(config->listeners[0]);
  EXPECT_EQ(options.policy.min_version, tls::Version::kTls13);
  EXPECT_EQ(options.key_exchanges, (std::vector{tls::KeyExchange::kP384, tls::KeyExchange::kX25519}));
  EXPECT_EQ(options.records.engine, tls::Engine::kBoringSsl);
  const tls::Sizing& sizing = options.records.sizing;
  EXPECT_EQ(std::tie(sizing.mode, sizing.fixed_size, sizing.step_sizes.at(0), sizing.records_per_step,
                     sizing.idle_reset),
            std::tuple(tls::SizingMode::kFixed, 4096U, 100U, 2U, 3s));
  EXPECT_EQ(config->listeners[0].tls->tickets.value().rotate, 1min);
  EXPECT_FALSE(options.policy.client_auth.value().required);
}

TEST_F(Load, AlpnFollowsTheMode) {
  const auto alpn = [&](std::string_view keys) {
    return options_of(valid(file_with({.listener = keys}))->listeners[0]).alpn.protocols;
  };
  EXPECT_EQ(alpn("mode: tcp"), Strings{});
  EXPECT_EQ(alpn("alpn: [http/1.1]"), (Strings{"http/1.1", "http/1.0"}));
}

TEST_F(Load, TheMostSpecificTimeoutWins) {
  const auto config = valid(
      file_with({.top = "timeouts: {idle: 1s, connect: 1s, upstream: 1s, handshake: 4s, request_header: 5s}",
                 .listener = "timeouts: {idle: 2s, connect: 2s}",
                 .route = "timeouts: {idle: 3s}"}));
  const Timeouts& route = config->listeners[0].routes[0].timeouts;
  EXPECT_EQ(std::tie(route.idle, route.connect, route.upstream, route.tunnel, route.handshake,
                     route.request_header),
            std::tuple(3s, 2s, 1s, 1h, 4s, 5s));
  EXPECT_EQ(config->listeners[0].timeouts.idle, 2s);
}

TEST_F(Load, RoutesAreMadeCanonicalAndFallBackToTheListenersUpstream) {
  const auto route = [&](std::string_view keys) {
    return valid(file_with({.route = keys}))->listeners[0].routes[0];
  };
  EXPECT_EQ(route("host: WWW.Example.Test.").hosts, Strings{"www.example.test"});
  EXPECT_EQ(route("path_prefix: /Api/").path_prefix, "/Api");
  EXPECT_EQ(route("path_prefix: /").path_prefix, "");
  EXPECT_EQ(route("path_prefix: /caf\u00e9 au lait").path_prefix, "/caf\u00e9 au lait");
  EXPECT_EQ(route("path_prefix: /.well-known").upstream, 0U);
  EXPECT_EQ(route("request_headers: {set: {Host: 'a.test:80', X-Empty: ''}}").request_headers.set.size(), 2U);
}

TEST_F(Load, AHostInheritsFromTheListenerThatServesIt) {
  const auto config =
      valid(file_with({.listener = "tls: {min_version: '1.3'}", .tls = R"(client_auth: {ca: clients.pem}
  hosts:
    - {names: [open.test], client_auth: off}
    - {names: ["*.old.test"], min_version: 1.2})"}));
  const auto created = tls::ServerContext::create(options_of(config->listeners[0]));
  const tls::ServerContext& context = *created.value();
  EXPECT_FALSE(context.policy_for("open.test").client_auth);
  EXPECT_EQ(context.policy_for("open.test").min_version, tls::Version::kTls13);
  EXPECT_TRUE(context.policy_for("a.old.test").client_auth.value().required);
  EXPECT_EQ(context.policy_for("a.old.test").min_version, tls::Version::kTls12);
}

TEST_F(Load, Tls13SuitesInTheOlderListStandInForTheNewerOne) {
  const auto newer = [&](const Parts& parts) {
    return options_of(valid(file_with(parts))->listeners[0]).policy.ciphers_tls13.to_string();
  };
  EXPECT_EQ(newer({.tls = "ciphers: TLS_AES_256_GCM_SHA384:ECDHE+AESGCM"}), "TLS_AES_256_GCM_SHA384");
  EXPECT_EQ(
      newer({.tls = "ciphers: TLS_AES_256_GCM_SHA384:ECDHE+AESGCM\n  ciphers_tls13: TLS_AES_128_GCM_SHA256"}),
      "TLS_AES_128_GCM_SHA256");
}

TEST_F(Load, OwnKeysBeatMergedOnesAndEarlierMergesBeatLater) {
  const auto config = valid(file_with({.top = R"(x-a: &a {idle: 1s, connect: 1s}
x-b: &b {<<: {tunnel: 2s}, idle: 2s, connect: 2s}
timeouts: {<<: [*a, *b], idle: 3s})"}));
  EXPECT_EQ(std::tie(config->timeouts.idle, config->timeouts.connect, config->timeouts.tunnel),
            std::tuple(3s, 1s, 2s));
}

TEST_F(Load, ColonsInsideBracketsStayText) {
  const auto config =
      valid("listeners: [{address: :80, mode: redirect}]\ntrusted_proxies: [::1, ::/0, fe80::/10]");
  EXPECT_EQ(config->listeners[0].address.to_string(), ":80");
  Strings blocks;
  for (const Network& block : config->trusted_proxies) blocks.push_back(block.to_string());
  EXPECT_EQ(blocks, (Strings{"::1/128", "::/0", "fe80::/10"}));
}

TEST_F(Load, OffAndFalseAreTheSame) {
  const std::string plain = effective_yaml(*valid(file_with({})));
  for (const char* off : {"off", "false", "No", "\"off\""}) {
    const std::string yaml = file_with({.top = "log: {access: OFF}\nmetrics: OFF",
                                        .listener = "proxy_protocol: OFF",
                                        .route = "max_body: OFF",
                                        .tls = "client_auth: OFF",
                                        .upstream = "tls: OFF\n    health: OFF\n    proxy_protocol: OFF"});
    EXPECT_EQ(effective_yaml(*valid(replaced(yaml, "OFF", off))), plain) << off;
  }
}

TEST_F(Load, AFileMeansTheSameHoweverAnEditorSavedIt) {
  const std::string clean = source_file("config/full.yaml");
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  const std::string expected = effective_yaml(*valid(clean));
  for (const std::string& saved :
       {"\xef\xbb\xbf" + clean, replaced(clean, "\n", "\r\n"), replaced(clean, "\n", "  \n"),
        replaced(clean, ": ", ":\t"), "---\n" + clean + "---\n", "# caf\xe9\n" + clean,
        clean.substr(0, clean.size() - 1), utf16}) {
    EXPECT_EQ(effective_yaml(*valid(saved)), expected);
  }
}

TEST_F(Load, TenThousandRoutes) {
  std::string routes;
  for (int i = 0; i < 10'000; ++i)
    routes += fmt::format("{{host: h{0}.test, path_prefix: /p{0}, response_headers: *h}}\n      - ", i);
  const auto config =
      valid(file_with({.top = "x-h: &h {set: {A: a, B: b, C: c}, remove: [D, E]}", .route = routes}));
  EXPECT_EQ(config->listeners[0].routes.at(9999).path_prefix, "/p9999");
}

TEST_F(Load, ADamagedFileIsRefusedOrSurvivesPrinting) {
  constexpr std::string_view kMarks = " \n\t:-,[]{}*&!|>'\"#%?<~0a";
  const std::string clean = source_file("config/routes.yaml");
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string yaml = clean;
    yaml.replace(random() % yaml.size(), random() % 3, 1, kMarks[random() % kMarks.size()]);
    const Loaded loaded = load(yaml);
    ASSERT_EQ(loaded.errors.empty(), loaded.config != nullptr) << yaml;
    if (!loaded.config) continue;
    const std::string printed = effective_yaml(*loaded.config);
    EXPECT_EQ(effective_yaml(*valid(printed)), printed);
  }
}

TEST_F(Load, ThePrintedFormDescribesCertificatesAndHidesSecrets) {
  const std::string printed =
      effective_yaml(*valid(file_with({.route = "request_headers: {set: {Authorization: Bearer hunter2}}"})));
  EXPECT_NE(printed.find("ECDSA P-256"), std::string::npos) << printed;
  EXPECT_EQ(printed.find("hunter2"), std::string::npos);
  EXPECT_NE(joined(load(printed).warnings).find("hid this value"), std::string::npos);
}

TEST_F(Load, WarnsIfTheUserCouldNotReadAFileAgain) {
  const auto warnings = [&] { return joined(load(file_with({.top = "user: nobody"})).warnings); };
  if (Account::find("nobody").value().user == ::geteuid()) GTEST_SKIP() << "the files belong to that user";
  ::chmod((folder_ / "site.pem").c_str(), 0600);
  EXPECT_TRUE(warnings().ends_with("access to " + folder_.path() + "\n")) << warnings();
  ::chmod(folder_.path().c_str(), 0711);
  EXPECT_TRUE(warnings().ends_with("access to " + folder_ / "site.pem\n")) << warnings();
  ::chmod((folder_ / "site.pem").c_str(), 0604);
  EXPECT_EQ(warnings(), "");
}

TEST_F(Load, AutomaticWorkersFollowTheAffinity) {
  cpu_set_t usual;
  ASSERT_EQ(::sched_getaffinity(0, sizeof usual, &usual), 0);
  cpu_set_t one{};
  CPU_SET(::sched_getcpu(), &one);
  ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(valid(file_with({.top = "workers: auto"}))->workers, 1U);
  ::sched_setaffinity(0, sizeof usual, &usual);
}

TEST(Cgroup, TheTightestQuotaOnTheWayUpCounts) {
  const TempFolder mount;
  mount.write("a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_quota("0::/a/b\n", mount.path()), std::nullopt);
  mount.write("cpu.max", "800000 100000\n");
  EXPECT_EQ(cgroup_cpu_quota("0::/\n", mount.path()), 8U);
  mount.write("a/cpu.max", "250000 100000\n");
  EXPECT_EQ(cgroup_cpu_quota("0::/a/b\n", mount.path()), 3U);

  mount.write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  mount.write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  constexpr std::string_view kVersion1 = "3:cpuset:/a\n2:cpu,cpuacct:/docker/1\n";
  EXPECT_EQ(cgroup_cpu_quota(kVersion1, mount.path()), std::nullopt);
  mount.write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cgroup_cpu_quota(kVersion1, mount.path()), 1U);
}

TEST(Machine, FindsTheTightestMemoryLimit) {
  const TempFolder mount;
  mount.write("a/b/memory.max", "max\n");
  EXPECT_EQ(cgroup_memory_limit("0::/a/b\n", mount.path()), std::nullopt);
  mount.write("a/memory.max", "1073741824\n");
  EXPECT_EQ(cgroup_memory_limit("0::/a/b\n", mount.path()), 1U << 30);
  mount.write("a/b/memory.high", "4096\n");
  EXPECT_EQ(cgroup_memory_limit("0::/a/b\n", mount.path()), 4096U);

  mount.write("memory/memory.limit_in_bytes", "9223372036854771712\n");
  mount.write("memory/docker/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(cgroup_memory_limit("3:cpu:/a\n2:memory:/docker/1\n", mount.path()), 8192U);
}

TEST(Scalars, Durations) {
  EXPECT_EQ(Time{}("1h30m").value(), 90min);
  EXPECT_EQ(Time{}("1.5 s").value(), 1500ms);
  EXPECT_EQ(Time{}("2d").value(), 48h);
  for (const char* bad : {"10", "s", "-1s", "1,5s", "1h30", "1e3s", "0s", "99999999999999999999d", "1y"}) {
    EXPECT_FALSE(Time{}(bad)) << bad;
  }
  EXPECT_EQ(format_duration(90s), "90s");
  EXPECT_EQ(format_duration(120s), "2m");
}

TEST(Scalars, Sizes) {
  EXPECT_EQ(Size{}("1.5 KiB").value(), 1536U);
  EXPECT_EQ(Size{}("10m").value(), 10U << 20);
  EXPECT_EQ(Size{}("10Mi").value(), 10U << 20);
  EXPECT_EQ(Size{}("10MB").value(), 10'000'000U);
  for (const char* bad : {"1.500", "1,500", "1 500", "MiB", "-1", "1MiB2", "99999999TiB"})
    EXPECT_FALSE(Size{}(bad)) << bad;
  EXPECT_EQ(format_size(1 << 20), "1MiB");
  EXPECT_EQ(format_size(1500), "1500");
}

TEST(Addresses, OverlapAsTheKernelJudgesIt) {
  const auto clash = [](const char* a, const char* b) {
    return overlap(ListenAddress::parse(a).value(), ListenAddress::parse(b).value());
  };
  EXPECT_TRUE(clash("0.0.0.0:80", "127.0.0.1:80"));
  EXPECT_TRUE(clash("127.0.0.1:80", ":80"));
  EXPECT_TRUE(clash("unix:/a", "unix:/a"));
  EXPECT_FALSE(clash("0.0.0.0:80", "[::]:80"));
  EXPECT_FALSE(clash("127.0.0.1:80", "127.0.0.2:80"));
  EXPECT_FALSE(clash(":0", ":0"));
}

}  // namespace
}  // namespace twostep::config
