#include <algorithm>

#include "acme/keeping/schedule.h"
#include "base/text.h"
#include "targets.h"

namespace twostep::fuzz {
namespace {

/// Replies are parted by a NUL. Each has a line for its status, Location, Replay-Nonce and Retry-After, and
/// its body.
acme::Reply take_acme_reply(std::string_view& input) {
  const auto take = [](std::string_view& text, char end) {
    const std::string_view part = text.substr(0, text.find(end));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    return part;
  };
  std::string_view text = take(input, '\0');
  acme::Reply reply{.status = parse_number<uint16_t>(take(text, '\n')).value_or(200)};
  for (std::string* field : {&reply.location, &reply.replay_nonce, &reply.retry_after})
    *field = take(text, '\n');
  reply.body = text;
  return reply;
}

/// Whatever an authority leaves in a record can be stored and read back, and never asks for a wait beyond a
/// week.
void check_standing(const acme::Standing& standing, acme::Date now) {
  const std::string text = standing.record().to_text();
  require(acme::Record::parse(text).order == standing.record().order);
  require(standing.plan({}, {}, {}, now).due <= now + std::chrono::weeks(1) + std::chrono::seconds(1));
}

void fuzz_issuance(std::string_view input, acme::Date now) {
  static const acme::AccountKey kKey(acme::parse_p256_key(acme::make_p256_key()));
  static const config::Acme kSettings{.email = "a@a.test", .directory = "https://a/d"};
  acme::Issuance issuance(kSettings, kKey,
                          {{{"a.test"}}, {acme::ChallengeType::kHttp, acme::ChallengeType::kTlsAlpn}, "old"},
                          {}, {});
  acme::Issuance::Step step = issuance.start(now);
  while (const auto* send = std::get_if<acme::Issuance::Send>(&step)) {
    require(acme::is_https_url(send->request.url) && send->delay <= std::chrono::minutes(2));
    require(!send->proof || send->proof->asked_by == "a.test" || acme::is_token(send->proof->asked_by));
    if (input.empty()) return;
    step = issuance.on_reply(take_acme_reply(input), now);
  }
  // No input can hold a certificate for a key that was made just now.
  require(std::holds_alternative<acme::Failure>(step));
  acme::Standing standing({}, {.order = issuance.order()}, {});
  standing.note_failure(std::get<acme::Failure>(step), {}, now);
  check_standing(standing, now);
}

void fuzz_renewal_query(std::string_view input, acme::Date now) {
  const acme::Leaf leaf{
      .fingerprint = input.size(), .not_before = now, .not_after = now + std::chrono::days(6)};
  acme::RenewalQuery query("id", {});
  auto next = query.on_reply(take_acme_reply(input), now);
  if (const auto* request = std::get_if<acme::Request>(&next)) {
    require(request->url.size() > 8 && starts_with_ignoring_case(request->url, "https://"));
    next = query.on_reply(take_acme_reply(input), now);
  }
  const acme::Advice& advice = std::get<acme::Advice>(next);
  require(advice.ask_again > now && acme::renewal_time(leaf, advice.window) < leaf.not_after);
}

}  // namespace

/// No authority can lead a request off https, a proof out of its folder, or a renewal past the expiry.
void acme_replies(Bytes input) {
  const acme::Date now = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);
  fuzz_issuance(as_text(input), now);
  fuzz_renewal_query(as_text(input), now);
  const acme::Record damaged = acme::Record::parse(as_text(input));
  require(acme::Record::parse(damaged.to_text()) == damaged);
}

}  // namespace twostep::fuzz
