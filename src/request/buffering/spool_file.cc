#include "request/buffering/spool_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace twostep::request {
namespace {

Descriptor open_unlinked(const std::string& folder) {
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
  if (file || errno != EOPNOTSUPP) return file;
  // NFS and some other file systems have no O_TMPFILE.
  std::string path = folder + "/twostep-body-XXXXXX";
  Descriptor named(::mkostemp(path.data(), O_CLOEXEC));
  if (named) ::unlink(path.c_str());
  return named;
}

}  // namespace

int SpoolFile::append(std::string_view data) {
  if (!file_) file_ = open_unlinked(folder_);
  return file_ && write_all(file_.get(), data) ? 0 : errno;
}

int SpoolFile::read(uint64_t offset, std::string& block) const {
  for (size_t done = 0; done < block.size();) {
    const ssize_t count =
        ::pread(file_.get(), &block[done], block.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) return EIO;
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) done += count;
  }
  return 0;
}

}  // namespace twostep::request
