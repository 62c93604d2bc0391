#include "cli/site.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include <fmt/format.h>

#include "base/features.h"
#include "base/file.h"
#include "base/host_map.h"
#include "base/text.h"
#include "http/url.h"

namespace twostep::cli {
namespace {

constexpr uint16_t kHttpsPort = 443;

/// Takes the name out of what was pasted from a browser's address bar. Anything else is left to the loader.
std::string domain_name(const std::string& text) {
  const auto url = http::Url::parse(text.find("://") == std::string::npos ? "https://" + text : text);
  const bool only_name = url && url->target == "/" && url->port == (url->secure ? kHttpsPort : 80);
  return only_name ? canonical_host(url->host) : text;
}

void add_site_listeners(const SiteOptions& options, FlagConfig& config) {
  const std::string https = options.listen.empty() ? ":443" : options.listen;
  const auto address = config::ListenAddress::parse(https);
  const Endpoint* endpoint = address ? std::get_if<Endpoint>(&address->address) : nullptr;
  config.add("listeners:");
  config.add("  - address: " + yaml_address(https), "--listen");
  config.add("    upstream: app");
  if (kHasHttp3 && endpoint != nullptr) config.add("    http3: true");
  if (equals_ignoring_case(options.listen_http, "off")) return;

  config.add("  - address: " + yaml_address(options.listen_http.empty() ? ":80" : options.listen_http),
             "--listen-http");
  config.add("    mode: redirect");
  if (endpoint == nullptr || endpoint->port == kHttpsPort) return;
  if (endpoint->port == 0)
    config.refuse("--listen", "a redirect cannot point at port 0; choose a port, or add --listen-http off");
  config.add(fmt::format("    https_port: {}", endpoint->port));
}

void add_site_acme(const SiteOptions& options, FlagConfig& config) {
  std::vector<std::string> names;
  for (const std::string& domain : options.domains) {
    std::string name = yaml_string(domain_name(domain));
    if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
  }
  config.add("tls:");
  config.add("  acme:");
  config.add(fmt::format("    names: [{}]", fmt::join(names, ", ")), "--domain");
  config.add("    accept_terms: true");
  if (!options.email.empty()) config.add("    email: " + yaml_string(options.email), "--email");
  if (!options.acme_directory.empty())
    config.add("    directory: " + yaml_string(options.acme_directory), "--acme-directory");
  if (!options.acme_ca.empty()) config.add("    ca: " + yaml_path(options.acme_ca), "--acme-ca");
  if (!options.acme_storage.empty())
    config.add("    storage: " + yaml_path(options.acme_storage), "--acme-storage");
  if (!options.acme_profile.empty())
    config.add("    profile: " + yaml_string(options.acme_profile), "--acme-profile");
}

void require_site_flags(const SiteOptions& options, FlagConfig& config) {
  if (options.domains.empty())
    config.refuse({}, "--domain is required; name the site, as in --domain example.com");
  if (options.to.empty()) config.refuse({}, "--to is required; name the backend, as in --to 127.0.0.1:8080");
  if (options.accept_terms) return;
  config.refuse(
      {}, fmt::format("--accept-terms is required; it says that you agree to the terms of service of {}",
                      options.acme_directory.empty()
                          ? "Let's Encrypt, which are at https://letsencrypt.org/repository/"
                          : "the certificate authority at " + options.acme_directory));
}

/// Only the kernel can tell, since capabilities, namespaces and a sysctl all have a say.
bool is_forbidden_port(uint16_t port) {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const NativeAddress address(Endpoint{*IpAddress::parse("127.0.0.1"), port});
  return probe && bind(probe.get(), address.get(), address.size) != 0 && errno == EACCES;
}

}  // namespace

FlagConfig site_config(const SiteOptions& options) {
  FlagConfig config("twostep run");
  require_site_flags(options, config);
  add_site_listeners(options, config);
  add_site_acme(options, config);
  config.add_upstream(options.to);
  if (!options.metrics.empty()) config.add_metrics(options.metrics);
  return config;
}

Result<> check_port_privileges(const config::Config& config) {
  for (const config::Listener& listener : config.listeners) {
    const auto* endpoint = std::get_if<Endpoint>(&listener.address.address);
    if (endpoint == nullptr || !is_forbidden_port(endpoint->port)) continue;
    std::error_code ignored;
    return fail(
        "cannot listen on {}: permission denied, as ports below 1024 are privileged; run this with sudo, or "
        "allow them with `sudo setcap cap_net_bind_service=+ep {}`",
        listener.address.to_string(),
        quote(std::filesystem::read_symlink("/proc/self/exe", ignored).string()));
  }
  return {};
}

}  // namespace twostep::cli
