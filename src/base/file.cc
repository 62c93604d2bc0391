#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace twostep {

void Descriptor::close() {
  if (fd_ >= 0) ::close(release());
}

bool is_absent(const std::string& path) { return access(path.c_str(), F_OK) != 0 && errno == ENOENT; }

Result<std::string> read_file(const std::string& path, size_t limit) {
  // Without O_NONBLOCK, opening a named pipe that nobody writes to would never return.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!file || ::fcntl(file.get(), F_SETFL, 0) != 0)
    return fail("cannot read {}: {}", path, error_text(errno));
  return read_all(file.get(), path, limit);
}

Result<std::string> read_all(int fd, std::string_view name, size_t limit) {
  const auto failure = [&] { return fail("cannot read {}: {}", name, error_text(errno)); };
  struct stat status{};
  if (::fstat(fd, &status) != 0) return failure();

  // A regular file fits at once, so no reallocation leaves a copy of a private key behind.
  std::string contents(std::min(static_cast<size_t>(status.st_size), limit) + 1, '\0');
  for (size_t size = 0; size <= limit;) {
    if (size == contents.size()) contents.resize(2 * size + 4096);
    const ssize_t count = ::read(fd, &contents[size], contents.size() - size);
    if (count < 0 && errno != EINTR) return failure();
    if (count > 0) size += count;
    if (count == 0) {
      contents.resize(size);
      return contents;
    }
  }
  return fail("cannot read {}: it is larger than the limit of {} bytes", name, limit);
}

Result<std::string> read_text_file(const std::string& path, size_t limit) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  Result<std::string> text = read_file(path, limit);
  if (text && text->find('\0') != std::string::npos)
    return fail("{} is UTF-16 or binary; save it as UTF-8", path);
  if (text && text->starts_with(kByteOrderMark)) text->erase(0, kByteOrderMark.size());
  return text;
}

bool write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = ::write(fd, data.data(), data.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) data.remove_prefix(count);
  }
  return true;
}

}  // namespace twostep
