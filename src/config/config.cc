#include "config/config.h"

#include <algorithm>

#include <fmt/format.h>

namespace twostep::config {

std::span<const std::string> Route::host_patterns() const {
  static const std::string kAny;
  return hosts.empty() ? std::span(&kAny, 1) : hosts;
}

bool Route::takes(std::string_view method) const {
  return methods.empty() || std::ranges::any_of(methods, [method](std::string_view named) {
           return named == method || (named == "GET" && method == "HEAD");
         });
}

std::string Route::identity() const {
  return fmt::format("{}\n{}\n{}\n{}", fmt::join(hosts, " "), path_prefix, path, fmt::join(methods, " "));
}

bool Route::redirects_whole_site() const { return ends_at_host(redirect); }

bool ends_at_host(std::string_view url) {
  return !url.empty() && !url.starts_with('/') &&
         url.find_first_of("/?#", url.find("://") + 3) == std::string_view::npos;
}

bool share_server(const Upstream& a, const Upstream& b) {
  return std::ranges::find_first_of(a.servers, b.servers, {}, &Server::address, &Server::address) !=
         a.servers.end();
}

bool share_backend(const Route& a, const Route& b, std::span<const Upstream> upstreams) {
  if (!a.upstream || !b.upstream) return false;
  return a.upstream == b.upstream || share_server(upstreams[*a.upstream], upstreams[*b.upstream]);
}

}  // namespace twostep::config
