#pragma once

#include <set>
#include <string>
#include <vector>

#include "census/certificates.h"
#include "census/rulebook.h"
#include "config/tls_settings.h"

namespace twostep::census {

/// One way in which a kind could fare.
struct Prospect {
  tls::Terms terms;  // It points into the `Forecaster`.
  tls::Selection selection;
};

/// Tells what one listener would do with the kinds that a server has seen.
///
/// The table has no names or addresses, so a kind is tried with one name of each sort that the listener tells
/// apart and with each rule that an address could meet, but for those that its digests rule out.
class Forecaster {
 public:
  Forecaster(const config::Listener& listener, WallTime now);

  const std::shared_ptr<const Rulebook>& rulebook() const { return rulebook_; }

  /// One for each different result, and never none. `edition` is the one under which the kind was seen.
  std::vector<Prospect> prospects(const Kind& kind, const Edition& edition) const;

 private:
  /// A name that stands for all that the listener treats alike.
  struct Site {
    std::string name;
    std::optional<size_t> host_entry;
    std::vector<tls::KeyTiers> keys;  // Each that it may get.
  };

  /// What a kind's digests say about it under this configuration.
  struct Clues {
    std::optional<size_t> host_entry;     // One whose names stand for its own.
    std::optional<size_t> leaning_entry;  // One whose conditions it meets.
    // If so, that entry or the lack of one is final.
    bool has_same_hosts = false;
    bool has_same_leanings = false;
  };

  std::set<Standing> standings(const Kind& kind, bool has_same_keys, const Clues& clues) const;
  bool could_ask_for(const Site& site, const Clues& clues) const;
  std::vector<std::optional<size_t>> leaning_entries(const Site& site, const std::vector<size_t>& fitting,
                                                     const Clues& clues) const;

  std::shared_ptr<const config::CertificateSettings> certificates_;
  std::shared_ptr<const Rulebook> rulebook_;
  std::vector<Site> sites_;
};

}  // namespace twostep::census
