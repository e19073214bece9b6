#pragma once

#include "base/io/deadline.hpp"
#include "proxy/admission/flow_recorder.hpp"
#include "proxy/http/pump.hpp"

namespace weir::proxy {

// Counts the bytes of one flow against its client's budgets, and keeps the deadline that they move.
class FlowMeter {
 public:
  class Listener {
   public:
    // The bytes that would have passed the budget have been held back.
    virtual void on_overrun(const policy::Overrun& overrun) = 0;

   protected:
    ~Listener() = default;
  };

  FlowMeter(FlowInfo& flow, const policy::Verdict& verdict, FlowRecorder& recorder, Listener& listener)
      : flow_(flow),
        verdict_(verdict),
        recorder_(recorder),
        listener_(listener),
        deadline_(flow.downstream.worker.loop) {}

  ByteMeter& upload() { return upload_; }
  ByteMeter& download() { return download_; }
  std::size_t backlog() const { return upload_.backlog + download_.backlog; }

  io::Deadline& deadline() { return deadline_; }
  // Sets the deadline. Bytes in either direction move it to `timeout` from then.
  void allow_silence(Duration timeout);
  // Lets no more bytes pass, and ends the deadline's current run and every later one.
  void stop();
  bool stopped() const { return stopped_; }

 private:
  template <policy::Resource Counted>
  struct Direction final : ByteMeter {
    explicit Direction(FlowMeter& owner) : meter(owner) {}
    bool admit(std::uint64_t bytes) override { return meter.admit(Counted, bytes); }
    io::Task<bool> admit_later(std::uint64_t bytes) override { return meter.admit_later(Counted, bytes); }

    FlowMeter& meter;
  };

  bool admit(policy::Resource resource, std::uint64_t bytes, bool may_wait = true);
  io::Task<bool> admit_later(policy::Resource resource, std::uint64_t bytes);

  FlowInfo& flow_;
  const policy::Verdict& verdict_;
  FlowRecorder& recorder_;
  Listener& listener_;
  Direction<policy::Resource::upload> upload_{*this};
  Direction<policy::Resource::download> download_{*this};
  Duration timeout_{};
  io::Deadline deadline_;
  bool stopped_ = false;
};

}  // namespace weir::proxy
