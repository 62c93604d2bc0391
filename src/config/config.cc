#include "config/config.h"

#include <algorithm>

namespace twostep::config {

bool Route::redirects_whole_site() const {
  return !redirect.empty() && !redirect.starts_with('/') &&
         redirect.find_first_of("/?#", redirect.find("://") + 3) == std::string::npos;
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
