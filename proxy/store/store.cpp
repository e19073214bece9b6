#include "proxy/store/store.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "audit/json.hpp"
#include "base/diagnostics.hpp"
#include "base/io/task_set.hpp"
#include "base/thread.hpp"
#include "proxy/store/redis_client.hpp"
#include "proxy/store/shared_containment.hpp"
#include "proxy/store/sync.hpp"

namespace weir::proxy {

class Store::State {
 public:
  State(const GateOptions& options, audit::Log& log, std::function<void()> changed)
      : on_change(std::move(changed)),
        log_(log),
        leases_(options.leases),
        prefix_(options.store.value().prefix),
        client_(loop_, options) {}

  ~State() {
    if (!thread_.joinable()) return;
    leases_->return_all();
    is_stopping_ = true;
    wake();
    std::unique_lock lock(mutex);
    progress.wait_for(lock, RedisClient::kTimeout, [this] { return has_stopped_ || !health->is_up; });
    lock.unlock();
    loop_.stop();
    thread_.join();
    leases_->set_store({});
  }

  void start() {
    loop_.post([this] { tasks_.add(io::keep_running(loop_, [this] { return stay_connected(); })); });
    thread_ = start_thread([this] { loop_.run(); });
  }

  void wake() {
    loop_.post([this] { stirred_.notify(); });
  }

  const std::function<void()> on_change;
  const std::shared_ptr<StoreHealth> health = std::make_shared<StoreHealth>();

  std::mutex mutex;
  std::condition_variable progress;
  SharedContainment contained;
  bool is_known = false;  // the store has been read to its end once
  bool is_full = false;   // it takes no more lines
  std::optional<Error> failure;

 private:
  static constexpr Duration kTick = policy::LeaseTable::kTick;

  io::Task<> stay_connected() {
    for (;;) {
      const auto error = co_await converse();
      leases_->set_store({});
      ++health->errors;
      note_failure(error);
      co_await io::sleep_for(loop_, kTick);
    }
  }

  void note_failure(Error error) {
    error.message =
        fmt::format("cannot use the store at {}: {}", client_.address().to_string(), error.message);
    const bool was_up = health->is_up.exchange(false);
    // Only this thread writes `failure` and `is_known`.
    const bool ends_start = !failure && !is_known && error.code == EACCES;
    if (!ends_start && (was_up || !failure || failure->code != error.code)) {
      diagnostics::warn(error.message +
                        (is_known ? "\nbudgeted traffic stops when its lease is spent"
                                  : "\nall traffic is refused until weir has read who is shut out"));
    }
    const std::lock_guard lock(mutex);
    failure = std::move(error);
    progress.notify_all();
  }

  io::Task<Error> converse() {
    const auto connected = co_await client_.connect();
    if (!connected) co_return connected.error();
    const RespWords load = {"SCRIPT", "LOAD", sync_script()};
    const auto script = co_await client_.call(load);
    if (!script) co_return script.error();
    if (script->size() != 1) co_return Error{"it did not take weir's script"};
    read_from_start();
    io::Timer timer(loop_, [this] { stirred_.notify(); });
    for (auto next_tick = Clock::now();;) {
      auto request = next_request(Clock::now() >= next_tick);
      if (request.is_tick) next_tick = Clock::now() + kTick;
      if (!request.is_tick && is_read_ && request.lines.empty() && request.orders.empty()) {
        if (is_stopping_) note_stopped();
        timer.set(next_tick);
        co_await stirred_.wait();
        continue;
      }
      const auto command = request.to_command(script->front(), prefix_);
      const auto sent = Clock::now();
      const auto words = co_await client_.call(command);
      ++health->calls;
      auto reply = words ? SyncReply::parse(*words, request) : words.error();
      if (!reply) {
        leases_->settle(request.orders, {}, sent);
        co_return reply.error();
      }
      leases_->settle(request.orders, reply->answers, sent, reply->is_paused);
      if (reply->epoch != epoch_) {
        begin_epoch(reply->epoch);
        continue;
      }
      if (request.is_tick) leases_->tick(with_no_prefix(std::move(reply->scarce)), Clock::now());
      health->waits = leases_->waits();
      if (auto taken = take_lines(reply->lines); !taken) co_return taken.error();
    }
  }

  SyncRequest next_request(bool is_tick) {
    SyncRequest request{epoch_, lines_read_, is_tick, {}, leases_->take_orders(Clock::now())};
    const std::lock_guard lock(mutex);
    if (is_read_ && !is_full) request.lines = contained.unsent(kLinesInOneSync);
    return request;
  }

  void read_from_start() {
    lines_read_ = 0;
    is_read_ = false;
    const std::lock_guard lock(mutex);
    contained.doubt_store();
  }

  void begin_epoch(std::string epoch) {
    if (!std::exchange(epoch_, std::move(epoch)).empty()) {
      ++health->losses;
      diagnostics::warn(
          "the store has restarted or lost its data, so this gate tells it again what it knows");
      leases_->restore_all();
    }
    read_from_start();
  }

  std::vector<std::string> with_no_prefix(std::vector<std::string> keys) const {
    for (auto& key : keys) key.erase(0, prefix_.size() + 1);
    return keys;
  }

  Result<> take_lines(const std::vector<std::string>& lines) {
    lines_read_ += lines.size();
    is_read_ = lines.size() < kLinesInOneSync;
    std::unique_lock lock(mutex);
    for (const auto& line : lines) {
      const auto change = SharedContainment::parse(line);
      // To skip it might release somebody.
      if (!change || lines_read_ > SharedContainment::kMaxLines)
        return Error{
            fmt::format("its key {}:contained holds what weir did not write; delete that key", prefix_),
            EACCES};
      if (contained.merge(*change, true) && is_known) news_.push_back(*change);
    }
    if (!is_read_) return {};
    is_full = lines_read_ == SharedContainment::kMaxLines;
    const bool is_first = !std::exchange(is_known, true);
    lock.unlock();

    if (is_first || !news_.empty()) on_change();
    for (const auto& change : std::exchange(news_, {})) record(change);
    if (!health->is_up) {
      leases_->set_store([this] { wake(); });
      if (failure) diagnostics::info("the store can be reached again");
    }
    lock.lock();
    failure.reset();
    health->is_up = health->has_been_read = true;
    progress.notify_all();
    return {};
  }

  void record(const ContainmentChange& change) {
    audit::JsonMembers members;
    members.text("action", change.action).text("cause", "store");
    audit::Record record{.event = audit::Event::control, .extra = members.members()};
    (change.action == "revoke" ? record.token_id : record.client) = change.subject;
    log_.write(record);
  }

  void note_stopped() {
    const std::lock_guard lock(mutex);
    has_stopped_ = !leases_->has_orders();
    progress.notify_all();
  }

  audit::Log& log_;
  const std::shared_ptr<policy::LeaseTable> leases_;
  const std::string prefix_;
  std::atomic<bool> is_stopping_ = false;
  bool has_stopped_ = false;
  std::string epoch_;
  std::size_t lines_read_ = 0;
  bool is_read_ = false;  // to the end of the store's list
  std::vector<ContainmentChange> news_;
  io::Loop loop_;
  io::Signal stirred_{loop_};
  RedisClient client_;
  io::TaskSet tasks_;
  std::thread thread_;
};

Store::Store(const GateOptions& options, audit::Log& log, std::function<void()> on_change)
    : state_(std::make_unique<State>(options, log, std::move(on_change))) {}

Store::~Store() = default;

void Store::start() {
  auto& state = *state_;
  state.start();
  std::unique_lock lock(state.mutex);
  state.progress.wait_for(lock, 2 * RedisClient::kTimeout,
                          [&] { return state.health->is_up || state.failure; });
  if (state.failure && state.failure->code == EACCES) throw Failure(state.failure->message);
}

void Store::offer(const Containment& saved) {
  const std::lock_guard lock(state_->mutex);
  const auto add = [&](const std::string& action, const std::string& subject) {
    // The file may have been edited, and every gate would refuse such a line.
    const auto change = SharedContainment::parse(action + " 0 " + subject);
    if (!change) throw Failure("--state: a client's name or a token's id is up to 256 printable characters");
    state_->contained.merge(*change, false);
  };
  for (const auto& client : saved.quarantined) add("quarantine", client);
  for (const auto& token : saved.revoked) add("revoke", token);
}

Result<> Store::share(ContainmentChange change) {
  auto& state = *state_;
  change.stamp = std::chrono::duration_cast<Duration>(WallClock::now().time_since_epoch()).count();
  std::unique_lock lock(state.mutex);
  state.contained.make(change);
  lock.unlock();
  state.wake();
  state.on_change();
  lock.lock();
  state.progress.wait_for(lock, 2 * RedisClient::kTimeout, [&] {
    return state.contained.is_stored(change) || state.failure || state.is_full;
  });
  if (state.contained.is_stored(change)) return {};
  return state.failure.value_or(
      Error{state.is_full ? "the store holds 200,000 changes already; move the gates to a new --store-prefix"
                          : "the store has not taken it yet"});
}

Containment Store::containment() const {
  const std::lock_guard lock(state_->mutex);
  auto all = state_->contained.in_force();
  all.is_unknown = !state_->is_known;
  return all;
}

std::string Store::failure() const {
  const std::lock_guard lock(state_->mutex);
  if (state_->health->is_up) return {};
  return state_->failure.value_or(Error{"it has not answered yet"}).message;
}

std::shared_ptr<const StoreHealth> Store::health() const {
  return state_->health;
}

}  // namespace weir::proxy
