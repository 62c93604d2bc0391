#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/crl.h"

namespace twostep::tls {

/// The revocation lists that are in force for one `crl` file. Immutable.
class CrlSet {
 public:
  /// Why a chain is refused.
  struct Objection {
    enum class Kind : uint8_t { kRevoked, kBadSignature };

    Kind kind;
    std::string words;
  };

  /// Reads `contents`, and checks the signatures of the lists whose authorities are in `ca` or known to
  /// `earlier`. A list of `earlier`, which may be null, stays in force unless the file supersedes it. Slow.
  static Result<std::shared_ptr<const CrlSet>> parse(std::string_view contents, std::string_view path,
                                                     const CaBundle& ca, const CrlSet* earlier);

  /// Looks up each certificate of a verified `chain`, leaf first, in the lists of the next.
  std::optional<Objection> check(std::span<const X509Ptr> chain) const;

  /// The lists of `earlier` that none here supersedes, less those of roots that `ca` no longer holds.
  std::vector<CrlPtr> lacking(const CrlSet& earlier, const CaBundle& ca) const;

  /// Warnings about lists that the file has lost, lists without an authority and authorities without a list.
  std::vector<std::string> review(const CaBundle& ca) const;
  /// Warnings about lists that are past their next update.
  std::vector<std::string> review(Date now) const;

  const std::string& path() const { return path_; }
  const std::vector<CrlPtr>& lists() const { return lists_; }

  /// SHA-256 over what is revoked: the lists' order, dates and signatures do not count.
  const Crl::Digest& digest() const { return digest_; }

 private:
  void add_newest(const CrlPtr& list);

  std::string path_;
  std::vector<CrlPtr> lists_;
  std::vector<CrlPtr> kept_;  // Those of `lists_` that are no longer in the file.
  Crl::Digest digest_{};
};

}  // namespace twostep::tls
