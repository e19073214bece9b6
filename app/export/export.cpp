#include "app/export/export.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "app/export/delivery.hpp"
#include "base/descriptor_limit.hpp"
#include "base/diagnostics.hpp"
#include "base/file.hpp"
#include "base/units.hpp"
#include "logtools/export/feed.hpp"
#include "logtools/export/ocsf.hpp"
#include "logtools/export/otlp.hpp"

namespace weir::app {
namespace {

constexpr std::size_t kMaxExportCheckpointBytes = 256 << 20;
// How long the records of a live log are gathered for one request.
constexpr Duration kExportBatchDelay{1000};

std::string otel_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

// Takes SIGTERM as a request to finish. As a container's first process, weir would otherwise never get it.
class Termination {
 public:
  explicit Termination(bool is_caught) {
    sigemptyset(&signals_);
    if (is_caught) sigaddset(&signals_, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  // Waits for that long, or for the next signal.
  void wait(Duration time) {
    const timespec limit{time.count() / 1000, time.count() % 1000 * 1'000'000};
    if (::sigtimedwait(&signals_, nullptr, &limit) > 0)
      give_up_at_ = Clock::now() + (has_come() ? Duration::zero() : kExportRetryTime);
  }
  bool has_come() const { return give_up_at_ != Instant::max(); }
  bool is_out_of_time() const { return Clock::now() >= give_up_at_; }

 private:
  sigset_t signals_{};
  Instant give_up_at_ = Instant::max();
};

class Export {
 public:
  explicit Export(const ExportOptions& options) : options_(options), termination_(options.follow) {
    for (auto& [name, value] :
         parse_key_values(otel_variable("OTEL_RESOURCE_ATTRIBUTES"), "OTEL_RESOURCE_ATTRIBUTES").value())
      defaults_[name] = std::move(value);
    if (auto name = otel_variable("OTEL_SERVICE_NAME"); !name.empty())
      defaults_["service.name"] = std::move(name);
    defaults_.emplace("service.name", "weir");
    find_collector();
    load_checkpoint();
  }

  bool run() {
    const auto visit = [this](const logtools::Entry& entry, const logtools::Resource& resource) {
      add(entry, resource);
      if (records_ >= batch_records_ || lines_.size() + request_.bytes() >= kExportBatchBytes) flush();
    };
    const auto on_loss = [this](const logtools::Entry& gap, const logtools::Resource& resource) {
      diagnostics::error(
          fmt::format("{}\nto outlast a longer outage, raise audit.rotate or audit.keep", gap.error));
      is_whole_ = false;
      add(gap, resource);
    };
    if (options_.follow) raise_descriptor_limit();
    const auto fed = logtools::feed_records({.names = options_.names,
                                             .follow = options_.follow,
                                             .passes = options_.passes,
                                             .visit = visit,
                                             .on_loss = on_loss,
                                             .on_idle = [this] { return idle(); }},
                                            checkpoint_);
    flush();
    fed.value();
    return is_whole_;
  }

 private:
  void find_collector() {
    const bool prints = options_.to ? options_.to == "-" : options_.format == ExportOptions::Format::ocsf;
    auto collector = prints ? std::nullopt : Collector::find(options_.to, otel_variable).value();
    if (!collector) return;
    if (!options_.to)
      diagnostics::info("exporting to " + collector->url() + "; to print instead, give --to -");
    batch_records_ = collector->batch_records;
    delivery_.emplace(std::move(*collector), std::bind_front(&Export::pause, this));
  }

  // A pod's log goes with the pod, so SIGTERM leaves the collector a little more time.
  bool pause(Duration time, Duration failing_for) {
    if (!options_.follow && failing_for + time > kExportRetryTime) return false;
    const bool was_ending = termination_.has_come();
    termination_.wait(was_ending ? std::min(time, kExportBatchDelay) : time);
    if (!was_ending && termination_.has_come()) {
      diagnostics::info(
          fmt::format("trying for {} more; another SIGTERM ends that", format_duration(kExportRetryTime)));
    }
    return !termination_.is_out_of_time();
  }

  void load_checkpoint() {
    if (!options_.checkpoint) return;
    const auto text = read_file(*options_.checkpoint, kMaxExportCheckpointBytes);
    if (text || text.error().code != ENOENT) {
      auto read = logtools::ExportCheckpoint::parse(text.value());
      if (!read) {
        throw Failure(fmt::format("{} is no checkpoint: {}; name a new file to export from the beginning",
                                  *options_.checkpoint, read.error().message));
      }
      checkpoint_ = std::move(*read);
    }
    // Nothing is sent that could not be noted.
    save_checkpoint();
  }

  // It is not forced to the disk, which could hold up the gate's writes. An older one only repeats records.
  void save_checkpoint() const {
    const auto& path = options_.checkpoint;
    if (!path) return;
    const auto draft = *path + ".new";
    const Fd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!file || !write_all(file.get(), checkpoint_.to_text()) ||
        std::rename(draft.c_str(), path->c_str()) != 0)
      throw Failure(errno_error("cannot write the checkpoint " + *path).message);
  }

  void add(const logtools::Entry& entry, logtools::Resource resource) {
    resource.insert(defaults_.begin(), defaults_.end());
    ++records_;
    if (options_.format == ExportOptions::Format::otlp) return request_.add(entry, resource);
    const auto event = logtools::to_ocsf(entry, resource);
    if (delivery_) return request_.add(entry, resource, event);
    (lines_ += event) += '\n';
  }

  bool idle() {
    if (!delivery_ || Clock::now() >= next_batch_) flush();
    termination_.wait(Duration::zero());
    return !termination_.has_come();
  }

  // The checkpoint moves only when the batch has arrived, so a record may be sent twice but is never skipped.
  void flush() {
    if (!checkpoint_.take_change()) return;
    if (std::exchange(records_, 0) > 0) send();
    save_checkpoint();
    next_batch_ = Clock::now() + kExportBatchDelay;
  }

  void send() {
    if (!delivery_)
      return options_.print(lines_.empty() ? request_.take() + '\n' : std::exchange(lines_, {}));
    const auto rejected = delivery_->deliver(request_.take());
    if (!rejected) {
      throw Failure(rejected.error().message +
                    (options_.checkpoint
                         ? "\nthe next export with this checkpoint goes on where this one stopped"
                         : ""));
    }
    if (*rejected > 0) is_whole_ = false;
  }

  const ExportOptions& options_;
  Termination termination_;
  logtools::Resource defaults_;
  logtools::ExportCheckpoint checkpoint_;
  std::optional<Delivery> delivery_;
  logtools::OtlpRequest request_;
  std::string lines_;
  std::size_t records_ = 0;
  std::size_t batch_records_ = Collector().batch_records;
  Instant next_batch_;
  bool is_whole_ = true;
};

}  // namespace

bool export_log(const ExportOptions& options) {
  return Export(options).run();
}

}  // namespace weir::app
