#include "request/steps/location_rewrite.h"

#include "http/syntax.h"
#include "request/context.h"
#include "request/mount.h"
#include "request/routing/path.h"
#include "upstream/attempts.h"

namespace twostep::request {
namespace {

constexpr std::string_view kPrefixField = "X-Forwarded-Prefix";

std::string stripped_prefix(const config::Route& route) {
  return route.strips() ? encode_path(route.path_prefix) : "";
}

/// Once the forwarding step has run, only a trusted proxy, a rule or twostep can have written it.
std::optional<std::string_view> forwarded_prefix(const http::Request& request) {
  const auto value = request.headers.find(kPrefixField);
  return value ? parse_prefix(*value) : std::nullopt;
}

/// The names by which the backend that answered may call itself.
void add_backend_names(const Context& context, std::vector<std::string>& names) {
  const upstream::Server& server = context.record.attempts->pool()->server();
  names.push_back(context.request.authority);
  const auto* endpoint = std::get_if<Endpoint>(&server.address);
  if (endpoint == nullptr) return names.push_back(server.host());
  names.push_back(endpoint->to_string());
  // Some take the host from the request, and the port from their socket.
  const std::string configured = server.host();
  for (const std::string_view host :
       {std::string_view(configured), std::string_view("localhost"), http::host_of(context.record.host),
        http::host_of(context.request.authority)}) {
    names.push_back(fmt::format("{}:{}", host, endpoint->port));
  }
}

Mount mount_of(const Context& context, std::string_view prefix) {
  const http::Headers& sent = context.request.headers;
  const std::string_view forwarded = sent.find("x-forwarded-host").value_or("");
  const std::string site(http::is_authority(forwarded) ? forwarded : context.record.host);
  Mount mount{.origin = (sent.find("x-forwarded-proto") == "http" ? "http://" : "https://") + site,
              .prefix = forwarded_prefix(context.request).value_or(prefix),
              .stripped = prefix,
              .authorities = {site, context.record.host}};
  add_backend_names(context, mount.authorities);
  const auto& affinity = context.record.attempts->settings().affinity;
  if (affinity && affinity->by == config::Affinity::By::kCookie) mount.affinity_cookie = affinity->name;
  return mount;
}

class LocationFilter final : public ResponseFilter {
 public:
  LocationFilter(const Context& context, std::string_view prefix, http::ResponseSink& next)
      : ResponseFilter(next), context_(context), prefix_(prefix) {}

  void write_head(http::Response& response) override {
    if (is_from_backend() && Mount::concerns(response.headers))
      mount_of(context_, prefix_).mend(response.headers);
    next().write_head(response);
  }

 private:
  /// A step's answer, such as a redirect to a login page, has the site's own paths.
  bool is_from_backend() const {
    return context_.record.attempts != nullptr && context_.record.attempts->pool();
  }

  const Context& context_;
  const std::string_view prefix_;
};

}  // namespace

ForwardedPrefix::ForwardedPrefix(const config::Route& route) : prefix_(stripped_prefix(route)) {}

Verdict ForwardedPrefix::on_request(Context& context, Continuation&) const {
  const std::string whole = std::string(forwarded_prefix(context.request).value_or("")) + prefix_;
  context.request.headers.set(kPrefixField, whole);
  return Continue{};
}

LocationRewrite::LocationRewrite(const config::Route& route) : prefix_(stripped_prefix(route)) {}

std::unique_ptr<ResponseFilter> LocationRewrite::filter_response(Context& context,
                                                                 http::ResponseSink& next) const {
  return std::make_unique<LocationFilter>(context, prefix_, next);
}

}  // namespace twostep::request
