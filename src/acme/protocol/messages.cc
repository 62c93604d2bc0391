#include "acme/protocol/messages.h"

#include <algorithm>
#include <ctime>

#include "acme/json.h"
#include "base/address.h"
#include "base/host_map.h"
#include "http/url.h"

namespace twostep::acme {
namespace {

constexpr std::string_view kErrorNamespace = "urn:ietf:params:acme:error:";
constexpr size_t kLongestWords = 1000;
constexpr size_t kLongestUrl = 2000;
constexpr size_t kMostAuthorizations = 100;

/// Reads a date in strptime's `format` off the front of `text`.
std::optional<Date> take_date(std::string& text, const char* format) {
  std::tm fields{};
  const char* rest = strptime(text.c_str(), format, &fields);
  if (rest == nullptr) return std::nullopt;
  text.erase(0, rest - text.c_str());
  return Date(std::chrono::seconds(timegm(&fields)));
}

std::optional<Date> parse_rfc3339(std::string text) {
  const std::optional<Date> local = take_date(text, "%Y-%m-%dT%H:%M:%S");
  if (text.starts_with('.')) text.erase(0, text.find_first_not_of("0123456789", 1));
  std::tm zone{};
  const char* rest = strptime(text.c_str(), "%z", &zone);
  if (!local || rest == nullptr || *rest != '\0') return std::nullopt;
  return *local - std::chrono::seconds(zone.tm_gmtoff);
}

std::optional<Status> parse_status(const json::Value& object) {
  const std::string status = json::text(object, "status");
  if (status == "pending") return Status::kPending;
  if (status == "ready") return Status::kReady;
  if (status == "processing") return Status::kProcessing;
  if (status == "valid") return Status::kValid;
  return status.empty() ? std::nullopt : std::optional(Status::kInvalid);
}

std::optional<Problem> parse_problem(const json::Value& object) {
  const std::string type = json::text(object, "type");
  Problem problem{.words = json::text(object, "detail")};
  if (type.starts_with(kErrorNamespace)) problem.type = type.substr(kErrorNamespace.size(), kLongestWords);
  for (const json::Value& part : json::list(object, "subproblems")) {
    const std::string detail = json::text(part, "detail");
    if (problem.words.size() < kLongestWords && problem.words.find(detail) == std::string::npos)
      problem.words += "; " + detail;
  }
  if (problem.words.empty()) problem.words = type;
  if (problem.words.empty()) return std::nullopt;
  problem.words.resize(std::min(problem.words.size(), kLongestWords));
  return problem;
}

std::optional<Challenge> parse_challenge(const json::Value& object) {
  for (const ChallengeType type : kChallengeTypes) {
    if (json::text(object, "type") != name(type)) continue;
    Challenge challenge{.type = type,
                        .status = parse_status(object).value_or(Status::kPending),
                        .url = json::text(object, "url"),
                        .token = json::text(object, "token"),
                        .error = parse_problem(json::member(object, "error"))};
    if (is_https_url(challenge.url) && is_token(challenge.token)) return challenge;
  }
  return std::nullopt;
}

}  // namespace

bool is_https_url(std::string_view url) {
  const std::optional<http::Url> parsed = http::Url::parse(url);
  // Other bytes would not survive being signed or stored as JSON.
  const bool is_ascii = std::ranges::all_of(url, [](char c) { return c > ' ' && c <= '~'; });
  return parsed && parsed->secure && is_ascii && url.size() <= kLongestUrl;
}

bool is_token(std::string_view text) {
  return !text.empty() && text.size() <= 255 &&
         std::ranges::all_of(text, [](char c) { return is_alphanumeric(c) || c == '-' || c == '_'; });
}

std::optional<Date> parse_retry_after(std::string_view field, Date now) {
  std::string text(trim(field));
  const std::optional<uint32_t> seconds = parse_number<uint32_t>(text);
  const std::optional<Date> date =
      seconds ? now + std::chrono::seconds(*seconds) : take_date(text, "%a, %d %b %Y %H:%M:%S GMT");
  if (!date) return std::nullopt;
  return std::clamp<Date>(*date, now, now + std::chrono::weeks(1));
}

Problem Problem::of(const Reply& reply) {
  return parse_problem(json::parse(reply.body))
      .value_or(Problem{.words = fmt::format("HTTP status {}", reply.status)});
}

Result<Directory> Directory::parse(std::string_view body) {
  const json::Value object = json::parse(body);
  Directory directory{.new_nonce = json::text(object, "newNonce"),
                      .new_account = json::text(object, "newAccount"),
                      .new_order = json::text(object, "newOrder"),
                      .renewal_info = json::text(object, "renewalInfo")};
  if (!is_https_url(directory.new_nonce) || !is_https_url(directory.new_account) ||
      !is_https_url(directory.new_order)) {
    return fail("it is no ACME directory of https addresses");
  }
  if (!is_https_url(directory.renewal_info)) directory.renewal_info.clear();
  if (const json::Value& profiles = json::member(json::member(object, "meta"), "profiles");
      profiles.is_object()) {
    for (const auto& profile : profiles.items()) directory.profiles.push_back(profile.key());
  }
  return directory;
}

Result<Order> Order::parse(std::string_view body) {
  const json::Value object = json::parse(body);
  const std::optional<Status> status = parse_status(object);
  if (!status) return fail("it is no order");
  Order order{.status = *status,
              .finalize = json::text(object, "finalize"),
              .certificate = json::text(object, "certificate"),
              .error = parse_problem(json::member(object, "error"))};
  for (const json::Value& url : json::list(object, "authorizations"))
    order.authorizations.push_back(json::text(url));
  if (order.authorizations.size() > kMostAuthorizations) return fail("the order has too many authorizations");
  if (!std::ranges::all_of(order.authorizations, is_https_url) ||
      (order.status == Status::kReady && !is_https_url(order.finalize)) ||
      (order.status == Status::kValid && !is_https_url(order.certificate))) {
    return fail("the order lacks an https address");
  }
  return order;
}

std::string_view name(ChallengeType type) { return type == ChallengeType::kHttp ? "http-01" : "tls-alpn-01"; }

Result<Authorization> Authorization::parse(std::string_view body) {
  const json::Value object = json::parse(body);
  const std::optional<Status> status = parse_status(object);
  if (!status) return fail("it is no authorization");
  const std::string value = json::text(json::member(object, "identifier"), "value");
  const std::optional<IpAddress> ip = IpAddress::parse(value);
  Authorization authorization{.status = *status, .name = ip ? ip->to_string() : canonical_host(value)};
  for (const json::Value& offered : json::list(object, "challenges")) {
    if (auto challenge = parse_challenge(offered)) authorization.challenges.push_back(std::move(*challenge));
  }
  return authorization;
}

Result<RenewalWindow> RenewalWindow::parse(std::string_view body) {
  const json::Value object = json::parse(body);
  const json::Value& window = json::member(object, "suggestedWindow");
  const std::optional<Date> start = parse_rfc3339(json::text(window, "start"));
  const std::optional<Date> end = parse_rfc3339(json::text(window, "end"));
  if (!start || !end || *end < *start) return fail("it suggests no window");
  return RenewalWindow{*start, *end};
}

}  // namespace twostep::acme
