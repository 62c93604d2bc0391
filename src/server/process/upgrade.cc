#include "server/process/upgrade.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <sstream>

#include "base/text.h"

namespace twostep::server {
namespace {

constexpr const char* kVariable = "TWOSTEP_UPGRADE";
constexpr std::string_view kInboxPrefix = "inbox_";  // A worker's number follows, in hexadecimal.
constexpr size_t kLargestHealth = 64 << 20;
constexpr auto kStartTimeout = std::chrono::seconds(60);

using NamedDescriptors = std::vector<std::pair<std::string, int>>;

// Not /proc/self/exe, which names the old file even after a new one or a symbolic link has replaced it.
const char* program_path() {
  return reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
}

Result<pid_t> spawn(std::vector<std::string> arguments, const NamedDescriptors& descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  std::string variable = fmt::format("{}=", kVariable);
  for (const auto& [name, fd] : descriptors) {
    posix_spawn_file_actions_adddup2(&actions, fd, fd);  // Clears close-on-exec, in the child alone.
    variable += fmt::format("{}={} ", name, fd);
  }

  std::vector<char*> environment = {variable.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);
  std::vector<char*> argv = {program_invocation_name};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  pid_t pid = 0;
  const int error = posix_spawn(&pid, program_path(), &actions, nullptr, argv.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return fail("cannot run {}: {}", program_path(), error_text(error));
  return pid;
}

}  // namespace

Inheritance Inheritance::from_environment() {
  Inheritance inheritance;
  const char* variable = std::getenv(kVariable);
  if (variable == nullptr) return inheritance;
  std::istringstream entries(variable);
  unsetenv(kVariable);

  std::string name;
  std::vector<Descriptor> datagram_sockets;
  for (int fd = -1; std::getline(entries >> std::ws, name, '=') >> fd;) {
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) continue;
    Descriptor descriptor(fd);
    if (name == "ready") {
      inheritance.ready = descriptor.release();
    } else if (name == "pid_file") {
      inheritance.pid_file = std::move(descriptor);
    } else if (name == "health") {
      inheritance.health = read_all(descriptor.get(), name, kLargestHealth).value_or("");
    } else if (name == "socket") {
      inheritance.sockets.streams.push_back(std::make_shared<net::ListeningSocket>(std::move(descriptor)));
    } else if (name == "udp") {
      datagram_sockets.push_back(std::move(descriptor));
    } else if (name.starts_with(kInboxPrefix)) {
      const auto number = static_cast<uint32_t>(std::strtoul(&name[kInboxPrefix.size()], nullptr, 16));
      inheritance.sockets.switchboard.adopt(number, std::move(descriptor));
    }
  }
  inheritance.sockets.ports = net::DatagramPort::adopt(std::move(datagram_sockets));
  return inheritance;
}

void report_ready(int ready) {
  std::ignore = write(ready, "1", 1);
  close(ready);
}

Result<std::unique_ptr<Successor>> Successor::start(net::Loop& loop, std::vector<std::string> arguments,
                                                    const OpenSockets& sockets, int pid_file,
                                                    std::string_view health, Outcome outcome) {
  if (getpid() == 1) {
    return fail(
        "twostep is process 1, whose exit would stop the container and the new process with it; replace the "
        "container instead");
  }
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return fail("cannot make a pipe: {}", error_text(errno));
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);

  NamedDescriptors descriptors = {{"ready", theirs.get()}};
  if (pid_file >= 0) descriptors.emplace_back("pid_file", pid_file);
  // Without it the new process only has to find out for itself which servers are down.
  const Descriptor health_file(memfd_create("health", MFD_CLOEXEC));
  if (health_file && pwrite(health_file.get(), health.data(), health.size(), 0) == std::ssize(health)) {
    descriptors.emplace_back("health", health_file.get());
  }
  for (const auto& socket : sockets.streams) descriptors.emplace_back("socket", socket->fd());
  for (const auto& port : sockets.ports) {
    for (const Descriptor& socket : port->sockets()) descriptors.emplace_back("udp", socket.get());
  }
  for (const auto& [number, inlet] : sockets.switchboard.inlets()) {
    descriptors.emplace_back(fmt::format("{}{:x}", kInboxPrefix, number), inlet->get());
  }
  return spawn(std::move(arguments), descriptors).map([&](pid_t pid) {
    return std::make_unique<Successor>(loop, pid, std::move(ours), std::move(outcome));
  });
}

Successor::Successor(net::Loop& loop, pid_t pid, Descriptor ready, Outcome outcome)
    : pid_(pid), ready_(std::move(ready)), outcome_(std::move(outcome)), timeout_(loop, [this] {
        kill_and_wait();
        conclude(fail("the new process was not ready after {} s", kStartTimeout.count()));
      }) {
  readable_.assign<&Successor::on_report>(loop, ready_.get(), EV_READ, this);
  readable_.enable();
  timeout_.start(kStartTimeout);
}

Successor::~Successor() {
  // It may have clients already, so it gets to drain.
  if (pid_ != 0) kill(pid_, SIGTERM);
}

void Successor::on_report() {
  char byte = 0;
  if (read(ready_.get(), &byte, 1) == 1) return conclude(std::exchange(pid_, 0));
  const int status = kill_and_wait();
  conclude(WIFEXITED(status) ? fail("the new process exited with status {}", WEXITSTATUS(status))
                             : fail("the new process was ended by signal {}", WTERMSIG(status)));
}

void Successor::conclude(const Result<pid_t>& result) {
  readable_.enable(false);
  timeout_.stop();
  outcome_(result);
}

int Successor::kill_and_wait() {
  int status = 0;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), &status, 0);
  return status;
}

}  // namespace twostep::server
