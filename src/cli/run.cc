#include "cli/commands.h"
#include "cli/serve.h"

namespace twostep::cli {

int run(const RunOptions& options) {
  server::Inheritance inheritance = server::Inheritance::from_environment();
  net::Loop loop;
  server::Server server(loop, options.config_path);
  return serve(loop, server, config::load_file(options.config_path), std::move(inheritance));
}

}  // namespace twostep::cli
