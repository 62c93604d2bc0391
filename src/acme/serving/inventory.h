#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "acme/serving/demand.h"
#include "acme/storage/storage.h"
#include "tls/cert/managed.h"

namespace twostep::acme {

/// The certificates of one `acme` section, as handshakes and the dashboard see them. It only reads the
/// storage; an `Agent` keeps it supplied. Thread-safe.
class Inventory final : public tls::ManagedCertificates {
 public:
  struct Options {
    config::Acme settings;
    std::vector<Subject> subjects;  // The listed names that no file has a certificate for.
    bool answers_http = false;      // Whether there is a redirect listener.
    size_t cache_size = 0;          // How many certificates on demand stay loaded.

    bool operator==(const Options&) const = default;
  };

  /// Reads the listed names' certificates, so it blocks. For a name that has none, as under another
  /// authority, that of `earlier` serves meanwhile. `earlier` may be null, and is itself the result if its
  /// options are the same.
  static Result<std::shared_ptr<Inventory>> open(Options options, const std::shared_ptr<Inventory>& earlier);

  /// Prefer `open`.
  Inventory(Options options, const Inventory* earlier);

  tls::Lookup find(std::string_view host, WallTime now, const std::function<void()>& wake) override;
  tls::CredentialPtr first_listed() const override;
  std::vector<tls::CredentialPtr> listed() const override;
  std::shared_ptr<tls::CertificateDirectory> directory() const override;

  /// Takes up a stored certificate. False if the old one serves on because this one is not valid yet. Blocks.
  bool serve(const Subject& subject, const tls::CredentialPtr& credential);

  /// Tells the dashboard and the metrics. Without `renews`, what was said before stands.
  void post(const Subject& subject, std::optional<Date> renews, const std::optional<Setback>& setback);
  /// One for each listed subject.
  std::vector<Notice> notices() const;

  bool lists(const Subject& subject) const { return positions_.contains(subject.label()); }
  const std::vector<Subject>& subjects() const { return options_.subjects; }
  const config::Acme& settings() const { return options_.settings; }
  bool answers_http() const { return options_.answers_http; }
  const Storage& storage() const { return storage_; }
  Board& board() const { return *board_; }
  /// Null without `on_demand`.
  Demand* demand() const { return demand_.get(); }

 private:
  struct Entry {
    tls::CredentialPtr credential;
    std::optional<Date> renews;
    std::optional<Setback> setback;
  };

  /// Null if `name` is not listed or has none yet.
  tls::CredentialPtr credential_of(std::string_view name) const;

  const Options options_;
  const Storage storage_;
  const std::shared_ptr<Board> board_;
  std::unique_ptr<Demand> demand_;
  StringMap<size_t> positions_;  // Of each name's subject. The empty name leads to the addresses.

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;  // By subject.
};

}  // namespace twostep::acme
