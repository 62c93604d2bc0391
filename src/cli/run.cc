#include "base/log.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/serve.h"
#include "cli/site.h"

namespace twostep::cli {
namespace {

int run_file(const std::string& path, const std::vector<std::string>& arguments) {
  server::Inheritance inheritance = server::Inheritance::from_environment();
  net::Loop loop;
  const server::ConfigSource source{path, [path] { return config::load_file(path); }, arguments};
  server::Lifecycle lifecycle(loop, source);
  return serve(loop, lifecycle, source.load(), std::move(inheritance));
}

int run_site(const FlagConfig& site, const std::vector<std::string>& arguments) {
  server::Inheritance inheritance = server::Inheritance::from_environment();
  net::Loop loop;
  const server::ConfigSource source{"the command line", [site] { return site.load(); }, arguments};
  server::Lifecycle lifecycle(loop, source);
  config::Loaded loaded = source.load();
  // An upgrade brings its sockets along, and needs no privilege.
  if (loaded.config && !inheritance.ready) {
    if (const Result<> allowed = check_port_privileges(*loaded.config); !allowed) {
      log::error(allowed.error());
      return kFailure;
    }
  }
  return serve(loop, lifecycle, std::move(loaded), std::move(inheritance));
}

int print_site(const FlagConfig& site) {
  return print_messages(site.load()) ? print_config(site.yaml()) : kBadUsage;
}

}  // namespace

int run(const RunOptions& options, const std::vector<std::string>& arguments) {
  if (options.site == SiteOptions{}) return run_file(options.config_path, arguments);
  const FlagConfig site = site_config(options.site);
  return options.site.print_config ? print_site(site) : run_site(site, arguments);
}

}  // namespace twostep::cli
