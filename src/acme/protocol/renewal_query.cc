#include "acme/protocol/renewal_query.h"

#include <algorithm>

namespace twostep::acme {
namespace {

constexpr std::chrono::hours kLongestInterval(12);
constexpr std::chrono::hours kIntervalAfterError(1);

}  // namespace

std::variant<Request, Advice> RenewalQuery::on_reply(const Result<Reply>& reply, Date now) {
  const std::optional<Date> asked = reply ? parse_retry_after(reply->retry_after, now) : std::nullopt;
  const Date after_error = asked.value_or(now + kIntervalAfterError);
  if (!reply || !reply->succeeded()) return conclude(now, after_error);

  if (state_ == State::kWindow) {
    const Result<RenewalWindow> window = RenewalWindow::parse(reply->body);
    if (!window) return conclude(now, after_error);
    advice_.window = *window;
    return conclude(now, asked.value_or(now + kLongestInterval));
  }
  const Result<Directory> directory = Directory::parse(reply->body);
  if (!directory) return conclude(now, after_error);
  const std::string& base = directory->renewal_info;
  if (base.empty() || ari_id_.empty()) return conclude(now, now + kLongestInterval);
  state_ = State::kWindow;
  return Request{.url = base + (base.ends_with('/') ? "" : "/") + ari_id_};
}

Advice RenewalQuery::conclude(Date now, Date ask_again) {
  advice_.asked = now;
  advice_.ask_again = std::clamp<Date>(ask_again, now + kShortestInterval, now + kLongestInterval);
  return advice_;
}

}  // namespace twostep::acme
