#include "http/url.h"

#include "http/syntax.h"

namespace twostep::http {

std::optional<Url> Url::parse(std::string_view text) {
  const std::string scheme = to_lower(text.substr(0, text.find("://")));
  if ((scheme != "http" && scheme != "https") || scheme.size() == text.size()) return std::nullopt;
  text = text.substr(0, text.find('#')).substr(scheme.size() + 3);

  Url url{.secure = scheme == "https", .authority = std::string(text.substr(0, text.find_first_of("/?")))};
  url.target = text.substr(url.authority.size());
  if (!url.target.starts_with('/')) url.target.insert(0, 1, '/');
  if (!is_authority(url.authority) || !is_target("GET", url.target)) return std::nullopt;

  const std::string_view host = host_of(url.authority);
  url.host = host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
  const std::string_view usual_port = url.secure ? "443" : "80";
  const auto port = parse_number<uint16_t>(url.authority.size() > host.size() + 1
                                               ? std::string_view(url.authority).substr(host.size() + 1)
                                               : usual_port);
  if (!port) return std::nullopt;
  url.port = *port;
  return url;
}

}  // namespace twostep::http
