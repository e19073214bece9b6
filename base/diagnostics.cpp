#include "base/diagnostics.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>

#include "base/text.hpp"

namespace weir::diagnostics {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v");
    made.set_level(std::getenv("WEIR_DEBUG") != nullptr ? spdlog::level::debug : spdlog::level::info);
    return made;
  }();
  return instance;
}

// A terminal that a box has in raw mode no longer returns the cursor at a line feed.
bool needs_carriage_return() {
  termios mode{};
  return ::tcgetattr(STDERR_FILENO, &mode) == 0 && (mode.c_oflag & OPOST) == 0;
}

void write(spdlog::level::level_enum level, std::string_view label, std::string_view message) {
  if (!logger().should_log(level)) return;
  const std::string_view line_end = needs_carriage_return() ? "\r" : "";
  std::string text;
  for (const auto line : split(message, '\n')) {
    text += text.empty() ? "weir: " + std::string(label) : "\n      ";
    text += printable(line);
    text += line_end;
  }
  logger().log(level, spdlog::string_view_t(text));
}

}  // namespace

void error(std::string_view message) {
  write(spdlog::level::err, "", message);
}
void warn(std::string_view message) {
  write(spdlog::level::warn, "warning: ", message);
}
void info(std::string_view message) {
  write(spdlog::level::info, "", message);
}
void debug(std::string_view message) {
  write(spdlog::level::debug, "debug: ", message);
}
void be_quiet() {
  logger().set_level(spdlog::level::err);
}

}  // namespace weir::diagnostics
