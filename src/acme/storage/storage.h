#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "acme/protocol/certificates.h"
#include "acme/storage/record.h"
#include "base/file.h"
#include "base/file_stamp.h"
#include "config/acme.h"

namespace twostep::acme {

/// One authority's part of the `storage` folder, which other instances may be using too. A file is replaced
/// whole or not at all, so reading needs no lock. All but the paths block.
class Storage {
 public:
  explicit Storage(const config::Acme& settings);

  std::string certificate_folder() const { return folder_ + "certificates/"; }
  std::string proof_path(ChallengeType type, std::string_view asked_by) const;

  /// Fails for a format that this version does not know. A folder that is not there yet is fine.
  Result<> check_format() const;
  /// The same, and makes whatever is missing. It must come before any write.
  Result<> prepare() const;
  /// Whether this is root in another user's folder, who could not read what it writes there.
  bool locks_owner_out() const;
  /// Removes the drafts and proofs that an instance left behind when it was killed.
  void sweep() const;

  /// Excludes all others who lock `name`, in any process, until the descriptor is closed or its holder dies.
  /// It is invalid if one of them has it. Those who have `waited` too long for a frozen holder agree on
  /// another lock.
  Result<Descriptor> try_lock(std::string_view name, Duration waited) const;

  /// Makes a key if there is none, so it needs the account's lock.
  Result<AccountKey> claim_account_key() const;
  Result<Account> read_account(const AccountKey& key) const;
  Result<> write_account(const AccountKey& key, const Account& account) const;

  Result<Pace> read_pace() const;
  Result<> write_pace(const Pace& pace) const;

  /// Null if there is none, or if it is damaged and so must be replaced.
  Result<tls::CredentialPtr> read_certificate(const Subject& subject, WallTime now) const;
  Result<> write_certificate(const Subject& subject, std::string_view pem) const;

  Result<Record> read_record(const Subject& subject) const;
  Result<> write_record(const Subject& subject, const Record& record) const;

  /// Changes whenever the subject's certificate or record does.
  using Stamps = std::array<FileStamp, 2>;
  Stamps stamps(const Subject& subject) const;

  Result<> write_proof(const Proof& proof) const;
  void remove_proof(const Proof& proof) const;

 private:
  std::string certificate_path(const Subject& subject) const;
  std::string record_path(const Subject& subject) const;
  Result<> write(const std::string& path, std::string_view contents) const;

  std::string format_path_;
  std::string folder_;  // Ends in a slash.
};

}  // namespace twostep::acme
