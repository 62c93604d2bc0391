#include "server/process/pid_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/text.h"

namespace twostep::server {
namespace {

std::string own_line() { return fmt::format("{}\n", getpid()); }

bool is_same_file(const Descriptor& file, const std::string& path) {
  struct stat opened = {};
  struct stat named = {};
  return fstat(file.get(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

Result<std::unique_ptr<PidFile>> PidFile::open(const std::string& path, Descriptor inherited) {
  if (is_same_file(inherited, path)) return std::make_unique<PidFile>(path, std::move(inherited));
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644));
  if (!file) {
    const std::string cause = errno == ELOOP ? "it is a symbolic link" : error_text(errno);
    return fail("cannot write {}: {}; set `pid_file` to a file in a writable folder", path, cause);
  }
  return std::make_unique<PidFile>(path, std::move(file));
}

PidFile::~PidFile() {
  std::array<char, 16> text{};
  const ssize_t size = pread(fd(), text.data(), text.size(), 0);
  if (size < 0 || (size > 0 && std::string_view(text.data(), size) != own_line())) return;
  if (!is_same_file(file_, path_) || unlink(path_.c_str()) != 0) std::ignore = ftruncate(fd(), 0);
}

Result<> PidFile::write_own_pid() {
  // Overwritten before it is cut to length, so that a reader never finds it empty.
  const std::string line = own_line();
  const auto size = std::ssize(line);
  if (pwrite(fd(), line.data(), line.size(), 0) != size || ftruncate(fd(), size) != 0) {
    return fail("cannot write {}: {}", path_, error_text(errno));
  }
  return {};
}

}  // namespace twostep::server
