#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "acme/keeping/errand.h"

namespace twostep::acme {

/// Keeps one inventory supplied: it reviews each listed name when that is due, and any other when a handshake
/// asks.
class Keeper {
 public:
  Keeper(net::Loop& loop, std::shared_ptr<Inventory> inventory);
  ~Keeper();

  /// For a start or a reload: reviews every listed name, and asks the authority for fresh advice.
  void review_listed();

  /// For `Demand`, which is told when it is settled.
  void review_on_demand(const std::string& name);

 private:
  /// Lets a number of tasks run at once, and has the others wait in order.
  class Turnstile {
   public:
    explicit Turnstile(size_t room) : room_(room) {}

    void enter(std::function<void()> task);
    void leave();
    size_t waiting() const { return waiting_.size(); }

   private:
    size_t room_;
    std::deque<std::function<void()>> waiting_;
  };

  struct Site {
    Subject subject;
    bool busy = false;

    // A review is due when the first comes, or the second changes.
    Date due;
    Storage::Stamps stamps;

    unsigned storage_failures = 0;  // In a row. They cannot be in the record.
    net::Pending question;
    std::unique_ptr<Errand> errand;
  };

  void on_tick();
  void review(Site& site);
  Result<Office::Findings> look(Site& site);
  void seek_advice(Site& site);
  void ask(Site& site);
  void on_answer(Site& site, const Result<upstream::HttpClient::Answer>& answer);
  void send_errand(Site& site, Errand::Leave leave);
  void on_errand_done(Site& site, Turnstile& turnstile, const Result<>& outcome);
  void on_storage_failure(Site& site, const std::string& error);
  void rest(Site& site, Date until);

  Office office_;
  upstream::HttpClient ask_client_;  // Apart, so that slow DNS for the authority holds up no question.
  Turnstile questions_;
  Turnstile orders_;
  Turnstile advice_;  // Apart, so that a great many sites, or slow advice, hold up no order.
  // By label: the listed ones, and those on demand that are under review.
  std::map<std::string, Site> sites_;
  Instant next_sweep_;
  log::Throttle log_;
  net::Timer tick_;
};

}  // namespace twostep::acme
