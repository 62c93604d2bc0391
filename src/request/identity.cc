#include "request/identity.h"

#include "http/syntax.h"

namespace twostep::request {
namespace {

/// Takes the last item off a list, passing over separators in quoted strings. Reading from the right keeps a
/// client's unbalanced quote from swallowing what a proxy appended.
std::string_view take_last(std::string_view& list, char separator) {
  size_t start = list.size();
  for (bool quoted = false; start != 0 && (quoted || list[start - 1] != separator); --start) {
    const bool escaped = quoted && start >= 2 && list[start - 2] == '\\';
    if (list[start - 1] == '"' && !escaped) quoted = !quoted;
  }
  const std::string_view item = list.substr(start);
  list = list.substr(0, start == 0 ? 0 : start - 1);
  return http::trim_blanks(item);
}

std::string_view unwrapped(std::string_view text, char open, char close) {
  const bool wrapped = text.size() >= 2 && text.starts_with(open) && text.ends_with(close);
  return wrapped ? text.substr(1, text.size() - 2) : text;
}

/// The `for` parameter of one element of Forwarded (RFC 7239 §5.2).
std::string_view forwarded_for(std::string_view element) {
  while (!element.empty()) {
    const std::string_view pair = take_last(element, ';');
    if (starts_with_ignoring_case(pair, "for=")) return unwrapped(pair.substr(4), '"', '"');
  }
  return {};
}

/// An address, which some proxies write with a port.
std::optional<IpAddress> parse_hop(std::string_view text) {
  if (const auto ip = IpAddress::parse(text)) return ip;
  return IpAddress::parse(unwrapped(http::host_of(text), '[', ']'));
}

}  // namespace

Requester identify(const net::Peer& peer, const http::Headers& headers, const config::Config& config) {
  Requester requester{.ip = peer.ip()};
  const auto is_proxy = [&] { return requester.ip && any_contains(config.trusted_proxies, *requester.ip); };
  requester.via_trusted_proxy = is_proxy();
  if (!requester.via_trusted_proxy) return requester;

  const std::string name = config.client_address_header.value_or("x-forwarded-for");
  const std::string joined = headers.join(name);
  for (std::string_view chain = joined; !chain.empty() && is_proxy();) {
    const std::string_view hop = take_last(chain, ',');
    // A hop that cannot be read leaves the client unknown, and not as privileged as the proxy.
    requester.ip = parse_hop(equals_ignoring_case(name, "forwarded") ? forwarded_for(hop) : hop);
  }
  requester.is_trusted_proxy = is_proxy();
  return requester;
}

std::optional<std::string_view> inherited_request_id(const Requester& requester,
                                                     const http::Headers& headers) {
  const auto id = requester.via_trusted_proxy ? headers.find("x-request-id") : std::nullopt;
  return id && !id->empty() ? id : std::nullopt;
}

}  // namespace twostep::request
