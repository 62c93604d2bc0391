#include "acme/serving/report.h"

#include <nlohmann/json.hpp>

#include "acme/serving/inventory.h"

namespace twostep::acme {
namespace {

using metrics::Family;
using metrics::Type;

constexpr Family kOrders{"twostep_acme_orders_total", "Attempts to get a certificate by ACME."};
constexpr Family kQuestions{
    "twostep_acme_on_demand_total",
    "Answers of on_demand.ask, and handshakes refused at a limit before it was asked."};
constexpr Family kFailing{"twostep_acme_failing", "1 while a listed name's last attempt has failed, else 0.",
                          Type::kGauge};
constexpr Family kValid{"twostep_acme_certificate_valid",
                        "1 if a listed name has a certificate that has not expired, else 0.", Type::kGauge};
constexpr Family kRenewal{"twostep_acme_renewal_timestamp_seconds",
                          "When a listed name's certificate is due for renewal.", Type::kGauge};

constexpr std::pair<Board::Outcome, const char*> kOutcomeLabels[] = {{Board::Outcome::kIssued, "issued"},
                                                                     {Board::Outcome::kFailed, "failed"}};
constexpr std::pair<Board::Answer, const char*> kAnswerLabels[] = {{Board::Answer::kApproved, "approved"},
                                                                   {Board::Answer::kDenied, "denied"},
                                                                   {Board::Answer::kError, "error"},
                                                                   {Board::Answer::kLimited, "limited"}};

Json describe_notice(const Notice& notice, bool on_demand) {
  const auto time = [](std::optional<Date> date) { return date ? Json(unix_time(*date)) : Json(); };
  Json failure;
  if (const std::optional<Setback>& setback = notice.setback) {
    failure = {{"count", setback->count()},
               {"error", setback->error},
               {"cause", setback->cause},
               {"retry", unix_time(setback->retry)}};
  }
  return {{"name", notice.name},
          {"on_demand", on_demand},
          {"expires", time(notice.expires)},
          {"renews", time(notice.renews)},
          {"failure", failure}};
}

}  // namespace

void report(const Inventory& inventory, WallTime now, metrics::Registry& scrape) {
  for (const Notice& notice : inventory.notices()) {
    const metrics::Label name{"name", notice.name};
    scrape.value(kFailing, {name}).set(notice.setback.has_value());
    scrape.value(kValid, {name}).set(notice.expires >= tls::to_date(now));
    if (notice.renews) scrape.value(kRenewal, {name}).set(unix_time(*notice.renews));
  }
  const Board& board = inventory.board();
  for (const auto& [outcome, label] : kOutcomeLabels) {
    scrape.value(kOrders, {{"kind", "listed"}, {"result", label}}).add(board.orders(true, outcome));
    scrape.value(kOrders, {{"kind", "on_demand"}, {"result", label}}).add(board.orders(false, outcome));
  }
  if (inventory.demand() == nullptr) return;
  for (const auto& [answer, label] : kAnswerLabels)
    scrape.value(kQuestions, {{"result", label}}).add(board.questions(answer));
}

Json describe(std::span<const std::shared_ptr<Inventory>> inventories) {
  Json certificates = Json::array();
  for (const auto& inventory : inventories) {
    for (const Notice& notice : inventory->notices()) certificates.push_back(describe_notice(notice, false));
  }
  for (const auto& inventory : inventories) {
    for (const Notice& notice : inventory->board().failures())
      certificates.push_back(describe_notice(notice, true));
  }
  return {{"certificates", std::move(certificates)}};
}

}  // namespace twostep::acme
