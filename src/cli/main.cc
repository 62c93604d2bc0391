#include <algorithm>
#include <iostream>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "net/libevent_memory.h"
#include "server/process/about.h"
#include "server/process/system.h"

namespace twostep::cli {
namespace {

/// The parser, and the command that it chose.
class CommandLine {
 public:
  CommandLine();

  int execute(int argc, char** argv);

 private:
  /// Adds a command. `describe` adds its flags, which fill the options that `function` then gets.
  template <typename Function, typename Options>
  void add(const char* name, const char* summary, Function function, void (*describe)(CLI::App&, Options&)) {
    auto options = std::make_shared<Options>();
    CLI::App& command = *app_.add_subcommand(name, summary)->group("Commands");
    describe(command, *options);
    command.callback([this, function, options] { chosen_ = [=] { return function(*options); }; });
  }

  int refuse(const CLI::ParseError& error) const;

  CLI::App app_{"twostep: a TLS reverse proxy that gives each client the cipher it runs fastest.", "twostep"};
  std::function<int()> chosen_;
  std::vector<std::string> arguments_;  // As they were given.
};

CLI::Option* add_config_flag(CLI::App& command, std::string& path) {
  return command.add_option("-c,--config", path, "The configuration file")->type_name("FILE")->required();
}

void describe_site(CLI::App& command, SiteOptions& site) {
  // An unset shell variable must not stand for the default, which may be a real authority.
  const auto not_empty = [](const std::string& value) -> std::string {
    return value.empty() ? "the value is empty" : "";
  };
  const auto add = [&](const char* name, const char* type, auto& value, const char* summary) {
    return command.add_option(name, value, summary)->type_name(type)->check(not_empty);
  };
  command.option_defaults()->group("One site without a file, with certificates by ACME");
  add("--domain", "NAME", site.domains, "Its names or IP addresses")->delimiter(',');
  add("--to", "ADDR", site.to, "Its backend: an address, a local port or a URL");
  command.add_flag("--accept-terms", site.accept_terms, "Agree to the authority's terms of service");
  add("--email", "ADDR", site.email, "Where the authority can reach you");
  add("--acme-directory", "URL", site.acme_directory, "The authority; Let's Encrypt by default");
  add("--acme-ca", "FILE", site.acme_ca, "Who signs that URL's own certificate");
  add("--acme-storage", "DIR", site.acme_storage, "Where to keep the account and certificates");
  add("--acme-profile", "NAME", site.acme_profile, "A kind of certificate, such as shortlived");
  add("--listen", "ADDR", site.listen, "Where to accept HTTPS; :443 by default");
  add("--listen-http", "ADDR", site.listen_http, "Where to redirect from, or off; :80 by default");
  add("--metrics", "ADDR", site.metrics, "Where to serve the dashboard; nowhere by default");
  command.add_flag("--print-config", site.print_config, "Print the equal YAML, and exit");
}

void describe_run(CLI::App& command, RunOptions& options) {
  const CLI::Option* file = add_config_flag(command, options.config_path)->required(false);
  describe_site(command, options.site);
  command.parse_complete_callback([file, &options] {
    const bool has_site = options.site != SiteOptions{};
    if (file->empty() && !has_site)
      throw CLI::ValidationError("--config is required, or --domain and --to for a site without a file");
    if (!file->empty() && has_site) {
      throw CLI::ValidationError(
          "--config excludes the flags of a site without a file; put those settings in the file, or remove "
          "--config");
    }
  });
  command.footer(R"(Signals:
  SIGHUP            reload the configuration; an invalid one changes nothing
  SIGUSR1           reopen the access log
  SIGUSR2           hand the sockets to a new binary at the same path
  SIGTERM, SIGINT   let connections finish, then exit; a second SIGINT exits at once

Examples:
  twostep run -c /etc/twostep/twostep.yaml
  twostep run --domain example.com www.example.com --to 8080 --accept-terms
  twostep run --domain example.com --to 8080 --accept-terms --print-config > twostep.yaml)");
}

void describe_demo(CLI::App& command, DemoOptions& options) {
  command.add_option("--listen", options.listen, "Where to accept TLS; port 0 takes any free one")
      ->type_name("ADDR")
      ->capture_default_str();
  command.add_option("--to", options.to, "A backend, in place of the built-in page")->type_name("ADDR");
  command
      .add_option("--metrics", options.metrics,
                  "Where to serve the dashboard; 127.0.0.1:9145 if that is free")
      ->type_name("ADDR");
  command.footer(R"(Examples:
  twostep demo
  twostep demo --listen 127.0.0.1:4443 --to 127.0.0.1:3000)");
}

void describe_check(CLI::App& command, CheckOptions& options) {
  add_config_flag(command, options.config_path);
  command.footer(R"(Loads all that `run` would and binds nothing, so it is safe beside a running server.

Example:
  twostep check -c twostep.yaml && systemctl reload twostep)");
}

void describe_explain(CLI::App& command, ExplainOptions& options) {
  add_config_flag(command, options.config_path);
  command
      .add_option(
          "HELLO", options.hello,
          "A file of TLS records or QUIC Initials, raw or as hex; - for standard input; or a fingerprint")
      ->type_name("");
  CLI::Option* listen =
      command.add_option("--listen", options.listen, "Wait for real clients here instead, and explain each")
          ->type_name("ADDR");
  command.add_option("--address", options.address, "Where the hello comes from, for tls.leanings")
      ->type_name("IP")
      ->excludes(listen);
  command
      .add_option("--clients", options.clients,
                  "The table with the fingerprint; the metrics address by default")
      ->type_name("SOURCE")
      ->excludes(listen);
  command.add_option("--listener", options.listener, "Whose policy to apply; the first with TLS by default")
      ->type_name("NAME");
  command.add_flag("--json", options.json, "Print JSON");
  command.footer(R"(Examples:
  twostep explain -c twostep.yaml hello.bin
  twostep explain -c twostep.yaml --json - < hello.hex
  twostep explain -c twostep.yaml --listen :8443
  twostep explain -c twostep.yaml t13d1516h2_8daaf6152771_e5627efa2ab1)");
}

void describe_preview(CLI::App& command, PreviewOptions& options) {
  add_config_flag(command, options.config_path);
  command
      .add_option("CLIENTS", options.sources, "URLs of metrics addresses, saved /clients.json files, or -")
      ->type_name("")
      ->required();
  command
      .add_option("--max-refused", options.max_refused, "The share of handshakes that may be newly refused")
      ->type_name("PERCENT")
      ->capture_default_str();
  command.add_option("--listener", options.listener, "Who takes the clients of a listener that FILE lacks")
      ->type_name("NAME");
  command.add_flag("--json", options.json, "Print JSON");
  command.footer(R"(Exits with 1 if more would be refused than --max-refused allows.

Examples:
  twostep preview -c stricter.yaml http://127.0.0.1:9145
  twostep preview -c stricter.yaml --max-refused 0.5 edge1.json edge2.json)");
}

void describe_speed(CLI::App& command, SpeedOptions& options) {
  CLI::Option* sizes =
      command
          .add_option("--sizes", options.sizes,
                      fmt::format("Message sizes in bytes; {} by default", fmt::join(options.sizes, ",")))
          ->option_text("N,N")
          ->delimiter(',');
  command.add_flag("--rsa", options.rsa, "Time RSA signatures in place of the ciphers")->excludes(sizes);
  command.add_flag("--json", options.json, "Print JSON");
  command.footer(R"(Examples:
  twostep speed
  twostep speed --sizes 256,16384 --json)");
}

void describe_ticket_key(CLI::App& command, TicketKeyOptions& options) {
  command.add_option("FILE", options.path, "The file that tls.tickets.secret_file names")
      ->type_name("")
      ->required();
  CLI::Option* stage =
      command.add_flag("--stage", options.stage, "Add a next secret, accepted but not yet used");
  CLI::Option* promote =
      command.add_flag("--promote", options.promote, "Make the staged secret current")->excludes(stage);
  command.add_flag("--retire", options.retire, "Stop accepting the previous secret")
      ->excludes(stage, promote);
  command.footer(R"(Examples, copying the file to every server after each step:
  twostep ticket-key ticket.key
  twostep ticket-key --stage ticket.key
  twostep ticket-key --promote ticket.key
  twostep ticket-key --retire ticket.key)");
}

void describe_ech_key(CLI::App& command, EchKeyOptions& options) {
  command.add_option("FILE", options.path, "The file that tls.ech.key_file names")->type_name("")->required();
  CLI::Option* name = command
                          .add_option_function<std::string>(
                              "--public-name", [&](const std::string& text) { options.public_name = text; },
                              "The name that hellos show in the clear; needed for a new file")
                          ->type_name("NAME");
  CLI::Option* rotate = command.add_flag("--rotate", options.rotate, "Add a key, and keep the last one");
  command.add_flag("--show", options.show, "Only print the DNS record")->excludes(name, rotate);
  command.footer(R"(Prints the DNS HTTPS record that publishes the newest key.

Examples:
  twostep ech-key ech.key --public-name example.test
  twostep ech-key ech.key --rotate
  twostep ech-key ech.key --show)");
}

/// The commands or long flags that `app` takes.
std::vector<std::string> words_of(const CLI::App& app) {
  std::vector<std::string> words;
  for (const CLI::App* command : app.get_subcommands({})) words.push_back(command->get_name());
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) words.push_back("--" + name);
  }
  return words;
}

/// What to do instead, for words that other servers take as their first argument.
std::string_view advice_for_habit(std::string_view word) {
  if (word == "-c" || word == "--config") return "put a command first, as in `twostep run -c FILE`";
  if (word == "-t" || word == "validate") return "did you mean check?";
  if (word == "start" || word == "serve") return "did you mean run?";
  if (word == "reload") return "send the server SIGHUP, as `systemctl reload twostep` does";
  if (word == "stop") return "send the server SIGTERM, as `systemctl stop twostep` does";
  if (word == "-v" || word == "-V") return "did you mean --version?";
  return {};
}

std::string complain_of(const std::string& argument, const CLI::App& app) {
  const std::vector<std::string> words = words_of(app);
  const std::vector<std::string_view> candidates(words.begin(), words.end());
  const bool is_flag = argument.starts_with('-');
  const bool is_command = !is_flag && app.get_parent() == nullptr;
  const std::string word = is_flag ? argument.substr(0, argument.find('=')) : argument;
  std::string complaint = fmt::format("{} {}",
                                      is_flag      ? "unknown option"
                                      : is_command ? "unknown command"
                                                   : "unexpected argument",
                                      quote(word));
  if (const auto advice = advice_for_habit(word); !advice.empty() && app.get_parent() == nullptr)
    return fmt::format("{}; {}", complaint, advice);
  if (const auto meant = nearest(word, candidates))
    return fmt::format("{}; did you mean {}?", complaint, *meant);
  if (const CLI::Option* config = app.get_option_no_throw("--config");
      !is_flag && config && config->empty()) {
    return fmt::format("{}; did you mean -c {}?", complaint, word);
  }
  return complaint;
}

CommandLine::CommandLine() {
  app_.set_help_flag("-h,--help", "Show this help");
  app_.set_version_flag("--version", server::describe_build, "Show the version, BoringSSL and kernels");
  app_.require_subcommand(0, 1);
  app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app_.get_formatter()->label("REQUIRED", "(required)");
  app_.get_formatter()->label("Excludes", "not with");
  app_.get_formatter()->column_width(34);

  add("demo", "Try it, with a throwaway certificate", demo, describe_demo);
  add(
      "run", "Serve a configuration, or one site, in the foreground",
      [this](const RunOptions& options) { return run(options, arguments_); }, describe_run);
  add("check", "Validate a configuration and print it in full", check, describe_check);
  add("explain", "Say which suite a ClientHello gets, and why", explain, describe_explain);
  add("preview", "Say whom a configuration would move or lock out", preview, describe_preview);
  add("speed", "Time this CPU's kernels beside BoringSSL", speed, describe_speed);
  add("ticket-key", "Make or rotate a fleet's ticket secret", ticket_key, describe_ticket_key);
  add("ech-key", "Make or rotate a key for Encrypted Client Hello", ech_key, describe_ech_key);

  app_.footer(R"(Examples:
  twostep demo --to 127.0.0.1:3000
  twostep run --domain example.com --to 127.0.0.1:8080 --accept-terms
  twostep check -c twostep.yaml
  twostep run -c twostep.yaml

`twostep COMMAND --help` says more. Exit status: 0 success, 1 failure, 2 bad usage or configuration.)");
}

int CommandLine::refuse(const CLI::ParseError& error) const {
  const std::vector<CLI::App*> commands = app_.get_subcommands();
  const CLI::App& app = commands.empty() || app_.remaining_size() > 0 ? app_ : *commands.front();
  const std::string name = &app == &app_ ? "twostep" : "twostep " + app.get_name();
  // A mistyped flag also makes a required one seem missing, and is the better thing to point at.
  const std::vector<std::string> unknown = app.remaining();
  std::cerr << fmt::format("{0}: {1}\nRun `{0} --help` for usage.\n", name,
                           unknown.empty() ? error.what() : complain_of(unknown.front(), app));
  return kBadUsage;
}

int CommandLine::execute(int argc, char** argv) {
  arguments_.assign(argv + std::min(argc, 1), argv + argc);
  std::vector<std::string> arguments = arguments_;
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  std::ranges::reverse(arguments);  // As CLI11 takes them.
  try {
    app_.parse(arguments);
  } catch (const CLI::Success& request) {
    return app_.exit(request);
  } catch (const CLI::ParseError& error) {
    return refuse(error);
  }
  if (chosen_) return chosen_();
  std::cerr << app_.help();
  return kBadUsage;
}

}  // namespace
}  // namespace twostep::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only for lack of memory or threads.
  twostep::net::set_libevent_memory_apart();
  twostep::server::fill_standard_streams();
  const int status = twostep::cli::CommandLine().execute(argc, argv);
  twostep::log::flush();
  return status;
}
