#include "acme/storage/storage.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "acme/json.h"
#include "base/text.h"

namespace twostep::acme {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFormatVersion = 1;
constexpr size_t kLargestFile = 1 << 20;

/// Well over the longest attempt.
constexpr std::chrono::minutes kLockPatience(10);

/// Empty if there is no such file.
Result<std::string> read_if_present(const std::string& path) {
  return is_absent(path) ? std::string() : read_file(path, kLargestFile);
}

Result<> make_private_folders(const fs::path& folder) {
  fs::path so_far;
  for (const fs::path& step : folder) {
    so_far /= step;
    if (is_absent(so_far) && mkdir(so_far.c_str(), 0700) != 0 && errno != EEXIST)
      return fail("cannot make the folder {}: {}", so_far.string(), error_text(errno));
  }
  return {};
}

/// Such as "acme.example.test_dir_0123456789abcdef". A test authority's certificates must never pass for real
/// ones.
std::string authority_folder(std::string_view directory) {
  return file_stem(directory.substr(directory.find("://") + 3));
}

}  // namespace

Storage::Storage(const config::Acme& settings)
    : format_path_(settings.storage + "/storage.json"),
      folder_(fmt::format("{}/{}/", settings.storage, authority_folder(settings.directory))) {}

std::string Storage::proof_path(ChallengeType type, std::string_view asked_by) const {
  // A token has no dot, so HTTP cannot ask for a validation certificate's key.
  if (type == ChallengeType::kHttp) return fmt::format("{}challenges/{}", folder_, asked_by);
  return fmt::format("{}challenges/{}.pem", folder_, file_stem(asked_by));
}

std::string Storage::certificate_path(const Subject& subject) const {
  return certificate_folder() + subject.file_stem() + ".pem";
}

std::string Storage::record_path(const Subject& subject) const {
  return fmt::format("{}orders/{}.json", folder_, subject.file_stem());
}

Result<> Storage::check_format() const {
  // One that cannot be read says nothing, and is reported when the folder is used.
  const int64_t version =
      json::integer(json::parse(read_file(format_path_, kLargestFile).value_or("")), "version");
  if (version <= kFormatVersion) return {};
  return fail("{} has format {}, but this twostep knows only format {}; upgrade it, or name another storage",
              format_path_, version, kFormatVersion);
}

Result<> Storage::prepare() const {
  Result<> ready = check_format();
  for (const char* part : {"certificates", "orders", "challenges", "drafts"}) {
    if (ready) ready = make_private_folders(folder_ + part);
  }
  if (!ready || !is_absent(format_path_)) return ready;
  return write(format_path_, json::print({{"version", kFormatVersion}}) + '\n');
}

bool Storage::locks_owner_out() const {
  struct stat status{};
  return geteuid() == 0 && stat(fs::path(format_path_).parent_path().c_str(), &status) == 0 &&
         status.st_uid != 0;
}

void Storage::sweep() const {
  const fs::file_time_type stale = fs::file_time_type::clock::now() - std::chrono::days(1);
  for (const char* part : {"challenges", "drafts"}) {
    std::error_code error;
    for (fs::directory_iterator file(folder_ + part, error); !error && file != end(file);
         file.increment(error)) {
      std::error_code gone;
      if (file->last_write_time(gone) < stale && !gone) unlink(file->path().c_str());
    }
  }
}

Result<Descriptor> Storage::try_lock(std::string_view name, Duration waited) const {
  const std::string path = folder_ + "lock";
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  // Each name locks one byte of the one empty file, so a million names leave no million files behind.
  const uint64_t place = short_digest(fmt::format("{} {}", name, waited / kLockPatience)) >> 2;
  struct flock range = {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(place), .l_len = 1};
  if (file && fcntl(file.get(), F_OFD_SETLK, &range) == 0) return file;
  if (file && (errno == EAGAIN || errno == EACCES)) return Descriptor();
  return fail("cannot lock {}: {}", path, error_text(errno));
}

Result<> Storage::write(const std::string& path, std::string_view contents) const {
  std::string draft = folder_ + "drafts/XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));  // With mode 0600.
  if (!file || !write_all(file.get(), contents) || fsync(file.get()) != 0 ||
      rename(draft.c_str(), path.c_str()) != 0) {
    const std::string cause = error_text(errno);
    if (file) unlink(draft.c_str());
    return fail("cannot write {}: {}", path, cause);
  }
  // Makes the new name last through a power cut. Some file systems cannot, and the file is in place all the
  // same.
  const Descriptor parent(open(fs::path(path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (parent) fsync(parent.get());
  return {};
}

Result<AccountKey> Storage::claim_account_key() const {
  const std::string path = folder_ + "account.pem";
  if (is_absent(path)) {
    const Result<> written = write(path, make_p256_key());
    if (!written) return tl::unexpected(written.error());
  }
  return read_file(path, kLargestFile).and_then([&](const std::string& pem) -> Result<AccountKey> {
    if (tls::KeyPtr key = parse_p256_key(pem)) return AccountKey(std::move(key));
    return fail("{} holds no P-256 key; restore it, or remove it to make a new account", path);
  });
}

Result<Account> Storage::read_account(const AccountKey& key) const {
  return read_if_present(folder_ + "account.json").map([&](const std::string& text) {
    const json::Value object = json::parse(text);
    const Account account{json::text(object, "url"), json::text(object, "email")};
    return json::text(object, "thumbprint") == key.thumbprint() && is_https_url(account.url) ? account
                                                                                             : Account{};
  });
}

Result<> Storage::write_account(const AccountKey& key, const Account& account) const {
  return write(
      folder_ + "account.json",
      json::print({{"url", account.url}, {"email", account.email}, {"thumbprint", key.thumbprint()}}) + '\n');
}

Result<Pace> Storage::read_pace() const { return read_if_present(folder_ + "pace.json").map(Pace::parse); }

Result<> Storage::write_pace(const Pace& pace) const { return write(folder_ + "pace.json", pace.to_text()); }

Result<tls::CredentialPtr> Storage::read_certificate(const Subject& subject, WallTime now) const {
  const std::string path = certificate_path(subject);
  // A file that is out of reach may be sound, and ordering another would not help.
  return read_if_present(path).map([&](const std::string&) -> tls::CredentialPtr {
    std::vector<std::string> warnings;
    const auto loaded = tls::Credential::load({.cert = path, .role = tls::FileRole::kManaged}, now, warnings);
    const auto covered = [&](const std::string& name) { return (*loaded)->covers(name); };
    return loaded && std::ranges::all_of(subject.names, covered) ? *loaded : nullptr;
  });
}

Result<> Storage::write_certificate(const Subject& subject, std::string_view pem) const {
  return write(certificate_path(subject), pem);
}

Result<Record> Storage::read_record(const Subject& subject) const {
  return read_if_present(record_path(subject)).map(Record::parse);
}

Result<> Storage::write_record(const Subject& subject, const Record& record) const {
  return write(record_path(subject), record.to_text());
}

Storage::Stamps Storage::stamps(const Subject& subject) const {
  return {FileStamp::of(certificate_path(subject)), FileStamp::of(record_path(subject))};
}

Result<> Storage::write_proof(const Proof& proof) const {
  return write(proof_path(proof.type, proof.asked_by), proof.contents);
}

void Storage::remove_proof(const Proof& proof) const {
  unlink(proof_path(proof.type, proof.asked_by).c_str());
}

}  // namespace twostep::acme
