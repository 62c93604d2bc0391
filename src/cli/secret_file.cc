#include "cli/secret_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"

namespace twostep::cli {
namespace {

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
  bool write(std::string_view text) { return write_all(file_.get(), text) && fsync(file_.get()) == 0; }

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

}  // namespace

int SecretFile::create(std::string_view text, std::string_view instead) const {
  NewFile file(path_);
  if (!file.created() && errno == EEXIST)
    return complain(kBadUsage, fmt::format("{} exists and is left as it is; {}", path_, instead));
  if (!file.created() || !file.write(text)) return cannot_write(path_);
  file.keep();
  return kSuccess;
}

int SecretFile::replace(const std::function<Result<std::string>()>& revise) const {
  std::error_code error;
  const std::string path = std::filesystem::canonical(path_, error);
  if (error) return complain(kBadUsage, fmt::format("cannot read {}: {}", path_, error.message()));

  // Made before the secrets are read, the draft is also a lock against a second run.
  const std::string draft_path = path + ".new";
  NewFile draft(draft_path);
  if (!draft.created() && errno == EEXIST) {
    return complain(kFailure,
                    fmt::format("{} exists; remove it unless another {} is running", draft_path, command_));
  }
  if (!draft.created()) return cannot_write(draft_path);

  const Result<std::string> text = revise();
  if (!text) return complain(kBadUsage, text.error());
  if (!draft.write(*text) || !draft.replace(path)) return cannot_write(path);
  draft.keep();
  return kSuccess;
}

int SecretFile::complain(int status, std::string_view message) const {
  fmt::print(stderr, "twostep {}: {}\n", command_, message);
  return status;
}

int SecretFile::cannot_write(const std::string& path) const {
  return complain(kFailure, fmt::format("cannot write {}: {}", path, error_text(errno)));
}

}  // namespace twostep::cli
