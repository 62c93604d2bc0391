#include "config/config.h"

#include <algorithm>

namespace twostep::config {

bool Route::redirects_whole_site() const {
  return !redirect.empty() && !redirect.starts_with('/') &&
         redirect.find_first_of("/?#", redirect.find("://") + 3) == std::string::npos;
}

bool share_backend(const Route& a, const Route& b, std::span<const Upstream> upstreams) {
  if (!a.upstream || !b.upstream) return false;
  if (a.upstream == b.upstream) return true;
  const std::vector<Server>& servers = upstreams[*a.upstream].servers;
  return std::ranges::find_first_of(servers, upstreams[*b.upstream].servers, {}, &Server::address,
                                    &Server::address) != servers.end();
}

}  // namespace twostep::config
