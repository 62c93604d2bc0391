#include "acme/storage/record.h"

#include <algorithm>

#include "acme/json.h"

namespace twostep::acme {
namespace {

/// In the order of `Failure::Kind`.
constexpr std::array kCountKeys = {"outages", "refusals", "failed_validations"};

/// Bounds what a damaged file can hold, so that sums cannot overflow.
constexpr int64_t kLargestNumber = int64_t{1} << 44;

int64_t bounded(const json::Value& value) {
  return std::clamp<int64_t>(json::integer(value), 0, kLargestNumber);
}

Date date_of(const json::Value& value) { return Date(std::chrono::seconds(bounded(value))); }
Date date_of(const json::Value& object, const char* key) { return date_of(json::member(object, key)); }

std::optional<uint64_t> digest_of(const json::Value& object, const char* key) {
  const json::Value& value = json::member(object, key);
  return value.is_number_unsigned() ? std::optional(value.get<uint64_t>()) : std::nullopt;
}

Advice parse_advice(const json::Value& object) {
  Advice advice{.asked = date_of(object, "asked"), .ask_again = date_of(object, "ask_again")};
  const RenewalWindow window{date_of(object, "start"), date_of(object, "end")};
  if (object.contains("start") && window.start <= window.end) advice.window = window;
  return advice;
}

Setback parse_setback(const json::Value& object) {
  Setback setback{.error = json::text(object, "error"),
                  .cause = json::text(object, "cause"),
                  .failed = date_of(object, "failed"),
                  .retry = date_of(object, "retry"),
                  .settings = digest_of(object, "settings")};
  for (size_t i = 0; i < kCountKeys.size(); ++i)
    setback.counts[i] = static_cast<unsigned>(json::integer(object, kCountKeys[i]));
  return setback;
}

}  // namespace

Record Record::parse(std::string_view text) {
  const json::Value object = json::parse(text);
  Record record{.fingerprint = digest_of(object, "certificate").value_or(0),
                .advice = parse_advice(json::member(object, "renewal"))};
  if (const json::Value& order = json::member(object, "order"); is_https_url(json::text(order, "url")))
    record.order = {json::text(order, "url"), json::text(order, "key"), date_of(order, "placed")};
  if (const json::Value& failure = json::member(object, "failure"); failure.is_object())
    record.setback = parse_setback(failure);
  for (const ChallengeType type : kChallengeTypes) {
    if (json::text(object, "challenge") == name(type)) record.challenge = type;
  }
  for (const json::Value& until : json::list(object, "recent")) record.recent.push_back(date_of(until));
  return record;
}

std::string Record::to_text() const {
  json::Value object = {{"certificate", fingerprint}};
  json::Value& renewal = object["renewal"];
  renewal = {{"asked", unix_time(advice.asked)}, {"ask_again", unix_time(advice.ask_again)}};
  if (advice.window)
    renewal.update({{"start", unix_time(advice.window->start)}, {"end", unix_time(advice.window->end)}});
  if (order)
    object["order"] = {{"url", order->url}, {"key", order->key_pem}, {"placed", unix_time(order->placed)}};
  if (setback) {
    json::Value& failure = object["failure"];
    failure = {{"error", setback->error},
               {"cause", setback->cause},
               {"failed", unix_time(setback->failed)},
               {"retry", unix_time(setback->retry)}};
    for (size_t i = 0; i < kCountKeys.size(); ++i) failure[kCountKeys[i]] = setback->counts[i];
    if (setback->settings) failure["settings"] = *setback->settings;
  }
  if (challenge) object["challenge"] = name(*challenge);
  for (const Date until : recent) object["recent"].push_back(unix_time(until));
  return json::print(object) + '\n';
}

Pace Pace::parse(std::string_view text) {
  const json::Value object = json::parse(text);
  return {.refilled = Date() + std::chrono::milliseconds(bounded(json::member(object, "refilled_ms"))),
          .quiet_until = date_of(object, "quiet_until")};
}

std::string Pace::to_text() const {
  return json::print({{"refilled_ms", refilled.time_since_epoch().count()},
                      {"quiet_until", unix_time(quiet_until)}}) +
         '\n';
}

}  // namespace twostep::acme
