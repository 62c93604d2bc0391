#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "tls/cert/x509.h"

// What an authority sends (RFC 8555 §7.1). Every URL that parses is https, and every token is a safe file
// name.
namespace twostep::acme {

using tls::Date;

struct Request {
  std::string method = "GET";
  std::string url;
  std::string body;
};

struct Reply {
  int status = 0;
  std::string body;
  // Its fields of those names.
  std::string location;
  std::string replay_nonce;
  std::string retry_after;

  bool succeeded() const { return status >= 200 && status < 300; }
};

bool is_https_url(std::string_view url);

/// RFC 8555 §8.3: base64url, which can name nothing outside a folder.
bool is_token(std::string_view text);

/// The time that a Retry-After field names, from `now` to a week later.
std::optional<Date> parse_retry_after(std::string_view field, Date now);

/// RFC 8555 §6.7.
struct Problem {
  /// Any reply is one. If it is no problem document, its status is all that it says.
  static Problem of(const Reply& reply);

  std::string type;   // Such as "badNonce"; empty if it is not one of ACME's.
  std::string words;  // The authority's own, cut to a bounded length.
};

struct Directory {
  static Result<Directory> parse(std::string_view body);

  std::string new_nonce;
  std::string new_account;
  std::string new_order;
  std::string renewal_info;  // Empty without ARI.
  std::vector<std::string> profiles;
};

/// All ends but a valid one, such as "expired" and "revoked", are `kInvalid`.
enum class Status : uint8_t { kPending, kReady, kProcessing, kValid, kInvalid };

struct Order {
  static Result<Order> parse(std::string_view body);

  Status status = Status::kInvalid;
  std::vector<std::string> authorizations;
  std::string finalize;
  std::string certificate;  // Set if it is valid.
  std::optional<Problem> error;
};

enum class ChallengeType : uint8_t { kTlsAlpn, kHttp };
inline constexpr ChallengeType kChallengeTypes[] = {ChallengeType::kTlsAlpn, ChallengeType::kHttp};
std::string_view name(ChallengeType type);

struct Challenge {
  ChallengeType type = ChallengeType::kTlsAlpn;
  Status status = Status::kInvalid;
  std::string url;
  std::string token;
  std::optional<Problem> error;
};

struct Authorization {
  static Result<Authorization> parse(std::string_view body);

  Status status = Status::kInvalid;
  std::string name;                   // Canonical.
  std::vector<Challenge> challenges;  // Those of a known type.
};

/// When the authority would have a certificate renewed (RFC 9773 §4.2).
struct RenewalWindow {
  static Result<RenewalWindow> parse(std::string_view body);

  bool operator==(const RenewalWindow&) const = default;

  Date start;
  Date end;  // Not before `start`.
};

}  // namespace twostep::acme
