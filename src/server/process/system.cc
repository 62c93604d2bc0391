#include "server/process/system.h"

#include <fcntl.h>
#include <grp.h>
#include <malloc.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

namespace twostep::server {

void fill_standard_streams() {
  Descriptor lowest;
  do {
    lowest.release();
    lowest = Descriptor(open("/dev/null", O_RDWR));
  } while (lowest && lowest.get() <= STDERR_FILENO);
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void fix_malloc_thresholds() {
  constexpr int kThreshold = 2 << 20;
  mallopt(M_MMAP_THRESHOLD, kThreshold);
  mallopt(M_TRIM_THRESHOLD, kThreshold);
  // Under another allocator, such as a sanitizer's, the first call sets glibc's up. Two workers would race.
  malloc_trim(0);
}

Result<> become_user(const std::string& name) {
  const passwd* account = getpwnam(name.c_str());
  if (account == nullptr) return fail("there is no user {}; create it, or correct `user`", quote(name));
  const uid_t uid = account->pw_uid;
  const gid_t gid = account->pw_gid;
  if (getuid() == uid && geteuid() == uid) return {};
  if (initgroups(name.c_str(), gid) != 0 || setresgid(gid, gid, gid) != 0 || setresuid(uid, uid, uid) != 0) {
    const std::string cause = error_text(errno);
    return fail("cannot become user {}: {}; start as root, or remove `user`", quote(name), cause);
  }
  return {};
}

void notify_supervisor(std::string_view state) {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr || *variable == '\0') return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = std::string_view(variable).copy(address.sun_path, sizeof address.sun_path);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';  // The abstract namespace.

  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket ||
      sendto(socket.get(), state.data(), state.size(), MSG_DONTWAIT, reinterpret_cast<sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length)) < 0) {
    log::warning("cannot notify systemd", {{"socket", variable}, {"cause", error_text(errno)}});
  }
}

}  // namespace twostep::server
