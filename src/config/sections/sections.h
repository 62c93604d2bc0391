#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/host_map.h"
#include "config/config.h"
#include "config/reader.h"

namespace twostep::tls {
class Credential;
struct LeaningRule;
}  // namespace twostep::tls

// One function for each part of the file. Each reports its faults through the value that it is given,
// and leaves a result that is only good if there were none.
namespace twostep::config {

struct Account;
struct CertificateSettings;
struct EchSettings;
struct PolicySettings;

/// The whole file.
Config read_root(const Value& root);

Limits read_limits(const Value& value);

/// `config` must have its limits and listeners. `account` is the one that will write there.
void read_buffer_directory(const Value& value, const Account& account, Config& config);

/// The keys `requests`, `per` and `burst`.
Rate read_rate(Section& section);

/// A route's `rate_limit`.
std::optional<RateLimit> read_rate_limit(const Value& value);

/// A route's `compress`. Null for `false`.
std::shared_ptr<const Compression> read_compression(const Value& value);

std::vector<Upstream> read_upstreams(const Value& value);

/// An upstream's `affinity`. Nothing for `off`.
std::optional<Affinity> read_affinity(const Value& value);

/// `config` must have been read without a fault.
void warn_of_affinity_in_tcp_mode(const Value& listeners, const Config& config);

/// Finds upstreams by name.
class UpstreamIndex {
 public:
  explicit UpstreamIndex(const std::vector<Upstream>& upstreams);

  /// The position of the upstream that `name` names.
  std::optional<size_t> find(const Value& name) const;

 private:
  std::vector<std::string_view> names_;
  StringMap<size_t> positions_;
};

/// `top` holds the upstreams, and the sections that listeners inherit.
std::vector<Listener> read_listeners(const Value& value, const Config& top);

/// The routes of `listener`, whose other keys have been read. `has_fallback` says that it names an upstream.
std::vector<Route> read_routes(const Value& value, const Value& defaults, const Listener& listener,
                               bool has_fallback, const UpstreamIndex& upstreams);

/// The keys that say which requests a route takes. False if one is faulty.
bool read_route_match(Section& section, Mode mode, Route& route);

/// A route's `redirect` and `respond`, and a listener's `error_pages`.
void read_redirect(const Value& value, Route& route);
FixedResponse read_fixed_response(const Value& value);
ErrorPages read_error_pages(const Value& value);

void read_auth(const Value& value, const UpstreamIndex& upstreams, Route& route);

/// Fills in each upstream's `identity_headers`, once all `listeners` have been read.
void reserve_identity_headers(const Value& listeners, Config& config);

/// Warns of routes that fail open or cannot work. `listener` must have been read whole, without a fault.
void warn_of_route_mistakes(const Value& routes, const Value& defaults, const Listener& listener,
                            const Config& top);

/// A list of networks, in which `all` stands for every address. It may be empty unless a remedy is given.
std::vector<Network> read_networks(const Value& list, std::string_view remedy_if_empty = {});

/// The name of a field that is passed on from hop to hop.
Result<std::string> parse_field_name(std::string_view text);

enum class Direction : uint8_t { kRequest, kResponse };
HeaderRules read_header_rules(const Value& value, Direction direction, Kept& kept);

/// Nothing if it is absent or faulty. The route learns what its requests must keep for it.
std::optional<Template> read_url_template(const Value& value, Route& route);

Logging read_log(const Value& value);

/// A map of a response's fields and their literal values.
std::vector<std::pair<std::string, std::string>> read_response_fields(const Value& value);

/// These override what their last argument holds.
void read_tls(const Value& value, TlsSettings& settings);
void read_policy(Section& section, PolicySettings& policy);
void read_timeouts(Section& section, Timeouts& timeouts);

/// A `tls` section's `leanings`.
std::vector<tls::LeaningRule> read_leanings(const Value& value);

/// A host name or "*.name" that a hello could ask for.
Result<std::string> parse_server_name(std::string_view text);

/// A `tls` section's `ech`. Nothing for `off`.
std::optional<EchSettings> read_ech(const Value& value);

/// A client whose ECH key is stale takes the current one only from a server that proves the public name.
void warn_of_uncovered_public_names(const Value& listener, const TlsSettings& settings);

/// Null for `off`.
std::shared_ptr<const Acme> read_acme(const Value& value);
void warn_of_names_in_files(const Value& acme, const CertificateSettings& settings);

/// Loads `cert` with the `key` and `passphrase_file` of `section`. Null if it is absent or faulty.
std::shared_ptr<const tls::Credential> read_credential(Section& section, const Value& cert,
                                                       const std::optional<Value>& ocsp_file);

/// The authorities at `path`, or the system's if it is empty. A failure is reported at `blamed`.
std::shared_ptr<const tls::CaBundle> load_authorities(const Value& blamed, const std::string& path);

/// Reads an address that must not clash with those of `others`.
bool read_listen_address(const Value& value, const std::vector<Listener>& others, ListenAddress& address);

/// `value` with the path of a "unix:" address made absolute.
std::string resolve_socket_path(const Value& value, std::string_view address);

/// A name that the operator gives to a listener or an upstream, and that labels metrics.
Result<std::string> parse_name(std::string_view text);

}  // namespace twostep::config
