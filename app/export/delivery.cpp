#include "app/export/delivery.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <random>

#include "app/export/poster_main.hpp"
#include "app/supervisor/spawn.hpp"
#include "base/diagnostics.hpp"
#include "base/kernel.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "dns/upstream/system_files.hpp"
#include "proxy/tls/system_roots.hpp"
#include "sandbox/encoding.hpp"

namespace weir::app {
namespace {

constexpr Duration kFirstRetryPause{250}, kLongestRetryPause{30'000};
constexpr std::uint64_t kMaxRetryAfterSeconds = 300;
constexpr std::array kRetriedStatuses = {0, 429, 502, 503, 504};

std::string_view cure_for_status(int status) {
  if (status == 401 || status == 403) return "; check its key in OTEL_EXPORTER_OTLP_HEADERS";
  if (status == 404 || status == 405 || status / 100 == 3)
    return "; check the URL, and that it takes OTLP logs over HTTP";
  if (status == 413) return "; lower OTEL_BLRP_MAX_EXPORT_BATCH_SIZE";
  if (status == 415) return "; weir sends JSON, which an OpenTelemetry Collector in between can convert";
  return "";
}

std::string problem_in(const PostAnswer& answer) {
  if (answer.status == 0) return printable(answer.text);
  return fmt::format("it answered {}{}{}{}", answer.status, answer.text.empty() ? "" : ": ",
                     printable(answer.text), cure_for_status(answer.status));
}

}  // namespace

Duration Delivery::pause_after(std::uint64_t earlier_failures, std::uint64_t retry_after_seconds) {
  const auto most = std::min<Duration>(
      kFirstRetryPause * (1 << std::min<std::uint64_t>(earlier_failures, 16)), kLongestRetryPause);
  // So that a fleet does not come back all at once.
  std::random_device random;
  const Duration pause(std::uniform_int_distribution(most.count() / 2, most.count())(random));
  return std::max(pause, Duration(1000 * std::min(retry_after_seconds, kMaxRetryAfterSeconds)));
}

Result<std::uint64_t> Delivery::deliver(const std::string& body) {
  const auto began = Clock::now();
  std::string told;
  for (std::uint64_t failures = 0;; ++failures) {
    const auto answer = attempt(body);
    if (!answer.is_confined && !std::exchange(has_told_of_confinement_, true))
      diagnostics::warn(
          "this kernel lacks Landlock or seccomp, so the process that reads the collector's replies is not "
          "fully confined");
    if (answer.status / 100 == 2) {
      if (!told.empty()) diagnostics::info(collector_.url() + " takes records again");
      if (answer.rejected > 0) {
        diagnostics::error(fmt::format("{} rejected {} of the records, which are not sent again: {}",
                                       collector_.url(), answer.rejected, printable(answer.text)));
      }
      return answer.rejected;
    }
    // The next one reads the certificates and the resolver's files anew.
    end_poster();
    const auto problem = fmt::format("cannot export to {}: {}", collector_.url(), problem_in(answer));
    if (answer.is_lasting || std::ranges::count(kRetriedStatuses, answer.status) == 0) return Error{problem};
    if (std::exchange(told, problem) != problem)
      diagnostics::warn(problem + "\ntrying again; the records wait in the log");
    if (!pause_(pause_after(failures, answer.retry_after_seconds),
                std::chrono::duration_cast<Duration>(Clock::now() - began)))
      return Error{problem};
  }
}

Result<PosterSetup> Delivery::read_setup() const {
  PosterSetup setup{collector_};
  for (const auto& path : {collector_.ca, collector_.certificate, collector_.key}) {
    if (path.empty()) continue;
    if (const auto read = setup.files.read(path, kMaxSmallFileBytes); !read) return read.error();
  }
  for (const char* path : {dns::kResolvConf, dns::kHostsFile})
    static_cast<void>(setup.files.read(path, dns::kMaxHostsFileBytes));
  // As in OpenTelemetry's own exporters, a CA that is named is the only one.
  if (collector_.is_https && collector_.ca.empty()) setup.system_roots = proxy::SystemRoots::find().pem;
  return setup;
}

PostAnswer Delivery::attempt(const std::string& body) {
  const auto deadline = Clock::now() + collector_.timeout;
  if (poster_ == 0) {
    const auto setup = read_setup();
    if (!setup) return {.is_lasting = true, .text = setup.error().message};
    auto [ours, theirs] = PosterChannel::pair();
    poster_ = spawn_weir_as(kPosterProcessName, theirs.fd(), theirs.fd());
    channel_ = std::move(ours);
    theirs.close();
    channel_.send({PosterMessage::set_up, 0, sandbox::encode(*setup)}, deadline);
  }
  channel_.send({PosterMessage::post, 0, body}, deadline);
  const auto message =
      channel_.receive({.text = kMaxCollectorReplyBytes, .descriptors = 0, .deadline = deadline});
  if (auto answer = message ? sandbox::decode<PostAnswer>(message->text) : std::nullopt)
    return std::move(*answer);
  if (Clock::now() < deadline) return {.text = fmt::format("the process {} has ended", kPosterProcessName)};
  return {.text = fmt::format("it did not answer within {} (OTEL_EXPORTER_OTLP_TIMEOUT)",
                              format_duration(collector_.timeout))};
}

void Delivery::end_poster() {
  if (poster_ == 0) return;
  ::kill(poster_, SIGKILL);
  ::waitpid(std::exchange(poster_, 0), nullptr, 0);
}

}  // namespace weir::app
