#include "acme/protocol/failure.h"

#include <utility>

namespace twostep::acme {
namespace {

constexpr std::string_view kAuthorityTrouble = "the authority has trouble of its own, which usually passes";
constexpr std::string_view kNameNotIssued =
    "the authority does not issue for this name; check its spelling, and that it is public. An IP address "
    "may "
    "need profile: shortlived";
constexpr std::string_view kBadEmail =
    "the authority does not take this email address; correct it, or remove it";

/// By the problem's type (RFC 8555 §6.7).
constexpr std::pair<std::string_view, std::string_view> kCauses[] = {
    {"dns", "the name does not resolve for the authority; give it an A or AAAA record for this server"},
    {"caa", "a CAA record of the name or a parent excludes this authority; add the authority to it"},
    {"rateLimited",
     "a rate limit of the authority is used up, perhaps by another client or a lost storage folder"},
    {"rejectedIdentifier", kNameNotIssued},
    {"unsupportedIdentifier", kNameNotIssued},
    {"externalAccountRequired",
     "the authority serves only its customers; set external_account as it gave you"},
    {"invalidContact", kBadEmail},
    {"unsupportedContact", kBadEmail},
    {"invalidProfile", "the authority does not offer this profile; correct it, or remove it"},
    {"userActionRequired", "the authority wants something done on its web site, such as accepting new terms"},
    {"unauthorized",
     "the authority does not accept the account; check external_account, or remove account.pem from the "
     "storage "
     "to make a new one"},
    {"serverInternal", kAuthorityTrouble},
};

std::string_view cause_of(const Problem& problem) {
  for (const auto& [type, cause] : kCauses) {
    if (type == problem.type) return cause;
  }
  return {};
}

std::string cause_of_invalid(ChallengeType challenge, const Problem& problem) {
  const int port = challenge == ChallengeType::kHttp ? 80 : 443;
  if (problem.type == "connection") {
    return fmt::format(
        "the authority could not reach port {}; open it in the firewall, and check that every A and AAAA "
        "record "
        "leads here",
        port);
  }
  // The last is step-ca's word for a wrong answer.
  if (problem.type == "unauthorized" || problem.type == "incorrectResponse" || problem.type == "tls" ||
      problem.type == "rejectedIdentifier") {
    return fmt::format(
        "something else answered on port {}; check that the name leads here, past any CDN or balancer, and "
        "that "
        "all instances share the storage",
        port);
  }
  return std::string(cause_of(problem));
}

}  // namespace

Failure Failure::unreachable(std::string_view url, std::string_view why) {
  return {.error = fmt::format("{}: {}", url, why),
          .cause =
              "the authority is down or out of reach; check the directory's address, DNS and outbound "
              "HTTPS, and set ca if the authority is private"};
}

Failure Failure::unreadable(std::string_view url, std::string_view why) {
  return {.error = fmt::format("cannot use the answer of {}: {}", url, why),
          .cause = "the directory's address is wrong, or " + std::string(kAuthorityTrouble)};
}

Failure Failure::refused(const Problem& problem, Kind kind) {
  const std::string_view cause = kind == Kind::kOutage ? kAuthorityTrouble : cause_of(problem);
  return {.kind = kind, .error = problem.words, .cause = std::string(cause)};
}

Failure Failure::invalid(const Challenge& challenge) {
  const Problem problem = challenge.error.value_or(Problem{.words = "the authority gave no reason"});
  return {.kind = Kind::kValidation,
          .error = fmt::format("{}: {}", name(challenge.type), problem.words),
          .cause = cause_of_invalid(challenge.type, problem)};
}

}  // namespace twostep::acme
