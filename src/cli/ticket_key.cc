#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "tls/ticket/secret_file.h"

namespace twostep::cli {
namespace {

using tls::TicketSecret;
using tls::TicketSecrets;

int complain(int status, std::string_view message) {
  fmt::print(stderr, "twostep ticket-key: {}\n", message);
  return status;
}

/// A file that did not exist before, and is removed again unless it is kept.
class NewFile {
 public:
  explicit NewFile(std::string path)
      : path_(std::move(path)), file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {}
  ~NewFile() {
    if (file_) unlink(path_.c_str());
  }

  /// These leave `errno` set when they fail.
  bool created() const { return static_cast<bool>(file_); }
  bool write(const TicketSecrets& secrets) {
    const std::string text = secrets.to_text();
    errno = ENOSPC;  // For a short write.
    return ::write(file_.get(), text.data(), text.size()) == std::ssize(text) && fsync(file_.get()) == 0;
  }

  /// Takes the place of `old`, and its owner and mode, so that the servers can still read it.
  bool replace(const std::string& old) {
    struct stat status{};
    return stat(old.c_str(), &status) == 0 && fchown(file_.get(), status.st_uid, status.st_gid) == 0 &&
           fchmod(file_.get(), status.st_mode & ACCESSPERMS) == 0 && rename(path_.c_str(), old.c_str()) == 0;
  }

  void keep() { file_.close(); }

 private:
  std::string path_;
  Descriptor file_;
};

int cannot_write(const std::string& path) {
  return complain(kFailure, fmt::format("cannot write {}: {}", path, error_text(errno)));
}

int create(const std::string& path) {
  NewFile file(path);
  if (!file.created() && errno == EEXIST) {
    return complain(
        kBadUsage,
        fmt::format("{} exists and is left as it is; use --stage to begin replacing its secret", path));
  }
  if (!file.created() || !file.write({.current = TicketSecret::random()})) return cannot_write(path);
  file.keep();
  fmt::print("Wrote a new secret to {}. Copy it to every server and name it as tls.tickets.secret_file.\n",
             path);
  return kSuccess;
}

/// Takes one step of a replacement, and says which comes after it.
Result<std::string_view> advance(TicketSecrets& secrets, const TicketKeyOptions& options) {
  if (options.stage) {
    if (secrets.next) return fail("{} already has a staged secret; use --promote", options.path);
    secrets.next = TicketSecret::random();
    return "Staged a next secret. Once every server has this file, run --promote.";
  }
  if (options.promote) {
    if (!secrets.next) return fail("{} has no staged secret; use --stage first", options.path);
    secrets = {.current = *secrets.next, .previous = secrets.current};
    return "Promoted the staged secret. Copy this file to every server, and run --retire once the old "
           "tickets have expired.";
  }
  if (!secrets.previous) return fail("{} has no previous secret to retire", options.path);
  secrets.previous.reset();
  return "Removed the previous secret. Copy this file to every server.";
}

int update(const TicketKeyOptions& options) {
  std::error_code error;
  const std::string path = std::filesystem::canonical(options.path, error);
  if (error) return complain(kBadUsage, fmt::format("cannot read {}: {}", options.path, error.message()));

  // Made before the secrets are read, the draft is also a lock against a second run.
  const std::string draft_path = path + ".new";
  NewFile draft(draft_path);
  if (!draft.created() && errno == EEXIST) {
    return complain(kFailure,
                    fmt::format("{} exists; remove it unless another ticket-key is running", draft_path));
  }
  if (!draft.created()) return cannot_write(draft_path);

  Result<TicketSecrets> secrets = TicketSecrets::load(options.path);
  if (!secrets) return complain(kBadUsage, secrets.error());
  const Result<std::string_view> advice = advance(*secrets, options);
  if (!advice) return complain(kBadUsage, advice.error());
  if (!draft.write(*secrets) || !draft.replace(path)) return cannot_write(path);
  draft.keep();
  fmt::print("{}\n", *advice);
  return kSuccess;
}

}  // namespace

int ticket_key(const TicketKeyOptions& options) {
  return options.stage || options.promote || options.retire ? update(options) : create(options.path);
}

}  // namespace twostep::cli
