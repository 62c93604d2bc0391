#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/address.h"
#include "base/log.h"
#include "base/rate.h"
#include "base/time.h"
#include "config/affinity.h"
#include "config/auth.h"
#include "config/replies.h"
#include "config/template.h"
#include "http/message.h"
#include "tls/client/options.h"

namespace twostep::crypto {
struct Kernel;
struct RsaKernel;
}  // namespace twostep::crypto

namespace twostep::config {

class Environment;
struct Acme;
struct Compression;
struct TlsSettings;

/// Resolved: each listener and route holds the most specific value of every timeout.
struct Timeouts {
  Duration handshake = std::chrono::seconds(10);
  Duration request_header = std::chrono::seconds(30);
  Duration connect = std::chrono::seconds(5);
  Duration idle = std::chrono::seconds(75);
  Duration upstream = std::chrono::seconds(60);
  Duration tunnel = std::chrono::hours(1);
  Duration stream = tunnel;

  /// `stream` follows the last of these that the operator has set, at this level or above.
  enum class StreamSource : uint8_t { kTunnel, kUpstream, kOwn };
  StreamSource stream_source = StreamSource::kTunnel;
};

struct Limits {
  size_t connections = 1'000'000;       // Of clients, across all workers.
  size_t handshakes = 10'000;           // In progress, across all workers.
  size_t memory = SIZE_MAX / 2;         // With `auto` resolved.
  size_t socket_memory = SIZE_MAX / 2;  // No key sets it: it follows the cgroup.
  std::optional<size_t> connections_per_address;
  std::optional<Rate> handshakes_per_address;
  size_t buffer_memory = 128 << 10;  // Of one body under `buffer_request`, beyond which it goes to a file.
  size_t buffer_disk = 1 << 30;      // Of all those files.
  size_t header_bytes = 64 << 10;    // Of one message's head or trailers.
  size_t header_count = 256;
  size_t streams = 128;                   // Open at once on one HTTP/2 connection.
  uint64_t records_per_key = UINT64_MAX;  // If that should be fewer than the cipher allows.

  http::Limits http() const { return {header_bytes, header_count}; }
};

/// Valid field names and values only, and none of the framing or hop-by-hop fields.
struct HeaderRules {
  std::vector<std::pair<std::string, std::string>> set;
  std::vector<std::pair<std::string, Template>> templated;  // None has a name that is in `set`.
  std::vector<std::string> remove;

  bool empty() const { return set.empty() && templated.empty() && remove.empty(); }
};

struct RateLimit {
  Rate rate;
  std::string header;  // Whose value is the key. Empty for the client's address.
};

struct Route {
  std::vector<std::string> hosts;    // Canonical, perhaps "*.name"; empty for any.
  std::string path_prefix;           // Starts with a slash and does not end in one; empty for any.
  std::string path;                  // An exact one, in place of a prefix. It may end in a slash.
  std::vector<std::string> methods;  // In capitals; empty for all that the path's other routes leave.
  // Exactly one of these four is set.
  std::optional<size_t> upstream;  // An index into `Config::upstreams`.
  std::string redirect;            // A URL or a path.
  std::optional<TemplatedRedirect> templated_redirect;
  std::optional<FixedResponse> respond;
  bool strip_prefix = false;
  bool rewrite_location = false;
  std::optional<uint64_t> max_body;
  bool buffer_request = false;
  std::optional<RateLimit> rate_limit;
  std::optional<Auth> auth;
  bool auth_is_off = false;    // Written out, so that the route takes no other's.
  std::vector<Network> allow;  // Everyone, when empty.
  std::vector<Network> deny;
  HeaderRules request_headers;
  HeaderRules response_headers;
  Kept kept;
  std::shared_ptr<const Compression> compress;  // Null for none.
  Timeouts timeouts;

  /// `hosts`, or one empty pattern for any.
  std::span<const std::string> host_patterns() const;
  bool is_exact() const { return !path.empty(); }
  const std::string& path_or_prefix() const { return is_exact() ? path : path_prefix; }
  bool matches_everything() const { return hosts.empty() && path_or_prefix().empty() && methods.empty(); }

  /// GET includes HEAD.
  bool takes(std::string_view method) const;

  /// What it matches, as text that no other route of its listener has.
  std::string identity() const;

  bool strips() const { return strip_prefix && !path_prefix.empty(); }
  bool states_auth() const { return auth || auth_is_off; }
  bool has_address_rules() const { return !allow.empty() || !deny.empty(); }

  /// Whether `redirect` is a URL without a path, to which the request's path and query are added.
  bool redirects_whole_site() const;
};

/// Whether `url` has a host, and nothing after it.
bool ends_at_host(std::string_view url);

enum class Mode : uint8_t { kHttp, kTcp, kRedirect };

struct ListenAddress {
  SocketAddress address;
  bool both_families = false;  // Written ":443".

  /// Reads "192.0.2.1:443", "[::]:443", ":443" or "unix:/path". Port 0 stands for any free port.
  static Result<ListenAddress> parse(std::string_view text);

  std::string to_string() const;
  bool operator==(const ListenAddress&) const = default;
};

struct Http3 {
  std::optional<uint16_t> public_port;  // What Alt-Svc names, if not the listener's own.
};

struct Listener {
  ListenAddress address;
  std::string name;
  Mode mode = Mode::kHttp;
  std::optional<size_t> upstream;  // When no route matches.
  // No two match the same requests. They hold the `route_defaults`, for which `upstream` gets a last one of
  // its own.
  std::vector<Route> routes;
  ErrorPages error_pages;
  std::vector<Network> proxy_protocol_from;
  uint16_t https_port = 443;
  std::string acme_webroot;
  std::shared_ptr<const TlsSettings> tls;  // Null in redirect mode.
  std::vector<std::string> alpn;           // As offered over TCP.
  std::optional<Http3> http3;
  Timeouts timeouts;
};

struct HostName {
  std::string name;
  uint16_t port = 0;

  bool operator==(const HostName&) const = default;
};

struct Server {
  std::variant<SocketAddress, HostName> address;
  std::string label;    // As written.
  uint32_t weight = 1;  // 0 takes no new work.
  bool backup = false;

  bool operator==(const Server&) const = default;
};

enum class Protocol : uint8_t { kHttp1, kHttp2 };
enum class ProxyProtocol : uint8_t { kOff, kV1, kV2 };

struct HealthCheck {
  enum class Type : uint8_t { kHttp, kTcp };

  Type type = Type::kHttp;
  std::string path = "/";
  std::string host;  // The Host field; the server's address when empty.
  Duration interval = std::chrono::seconds(5);
  Duration timeout = std::chrono::seconds(2);

  bool operator==(const HealthCheck&) const = default;
};

/// Paths here and elsewhere are absolute.
struct UpstreamTls {
  tls::ClientOptions options;
  std::string ca_path;  // Empty for the system's authorities.
  bool require_close_notify = true;

  bool operator==(const UpstreamTls&) const = default;
};

/// Where requests wait when every server is at `max_connections`.
struct Queue {
  size_t size = 1000;
  Duration timeout = std::chrono::seconds(10);

  bool operator==(const Queue&) const = default;
};

struct Upstream {
  std::string name;
  std::vector<Server> servers;
  Protocol protocol = Protocol::kHttp1;
  std::optional<UpstreamTls> tls;
  ProxyProtocol proxy_protocol = ProxyProtocol::kOff;
  std::optional<HealthCheck> health;
  std::optional<size_t> max_connections;  // To each server, across all workers.
  Queue queue;
  std::optional<Affinity> affinity;
  Duration resolve_interval = std::chrono::seconds(30);
  Duration idle_timeout = std::chrono::seconds(30);  // Of a pooled connection.
  std::vector<std::string> identity_headers;  // The `copy_headers` of every route to any of its servers.

  bool operator==(const Upstream&) const = default;
};

bool share_server(const Upstream& a, const Upstream& b);

/// Whether two routes forward to one upstream, or to two that have a server in common.
bool share_backend(const Route& a, const Route& b, std::span<const Upstream> upstreams);

/// A field that `log.access_fields` adds.
struct AccessField {
  enum class Source : uint8_t { kVariable, kResumed, kReason };

  std::string name;
  Source source = Source::kVariable;
  Variable variable;
};

struct Redaction {
  bool all = false;
  std::vector<std::string> parameters;

  bool empty() const { return !all && parameters.empty(); }
};

struct Logging {
  log::Level level = log::Level::kInfo;
  log::Format format = log::Format::kText;
  std::string access;  // "stdout", "stderr" or a path; empty for none.
  std::vector<AccessField> access_fields;
  Redaction redact_query;
  Kept kept;  // For the access log.
};

/// A validated configuration, with the contents of the files that it names. It is plain data: loading one
/// touches nothing that is running.
struct Config {
  size_t workers = 1;  // With `auto` resolved.
  std::string user;
  std::string pid_file;
  std::string buffer_directory;
  std::vector<Listener> listeners;
  std::vector<Upstream> upstreams;
  std::vector<std::shared_ptr<const Acme>> acme;  // Each section that a listener uses, once.
  std::vector<Network> trusted_proxies;
  std::optional<std::string> client_address_header;  // The only one that is believed, if one is named.
  Duration shutdown_delay{};
  Duration drain = std::chrono::seconds(25);
  Limits limits;
  std::optional<ListenAddress> metrics_address;
  Logging log;
  std::array<const crypto::Kernel*, 3> kernels{};  // In use, by `crypto::Cipher`; never null.
  const crypto::RsaKernel* rsa_kernel = nullptr;   // The same.
  std::shared_ptr<const Environment> environment;  // What `!env` has read.

  // The top-level sections, which listeners have already inherited.
  std::shared_ptr<const TlsSettings> tls;
  Timeouts timeouts;
};

}  // namespace twostep::config
