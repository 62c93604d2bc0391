#include "cli/commands.h"
#include "cli/serve.h"

namespace twostep::cli {

int run(const RunOptions& options) {
  server::Inheritance inheritance = server::Inheritance::from_environment();
  net::Loop loop;
  server::Lifecycle lifecycle(loop, options.config_path);
  return serve(loop, lifecycle, config::load_file(options.config_path), std::move(inheritance));
}

}  // namespace twostep::cli
