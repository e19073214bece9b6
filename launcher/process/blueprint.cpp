#include "launcher/process/blueprint.hpp"

#include <fcntl.h>

#include "base/kernel.hpp"
#include "sandbox/encoding.hpp"

namespace weir::sandbox {

template <>
inline constexpr bool kIsPlainBytes<std::array<int, 3>> = true;
template <>
inline constexpr bool kIsPlainBytes<cpu_set_t> = true;
template <>
inline constexpr bool kIsPlainBytes<launcher::StreamPlan::Terminal> = true;

// layout_of() leaves these out.
template <>
void encode_into(std::string&, const std::shared_ptr<launcher::Baseline>&) {}
template <>
std::shared_ptr<launcher::Baseline> decode_from(ByteReader&) {
  return nullptr;
}

}  // namespace weir::sandbox

namespace weir::launcher {
namespace {

// In a message, each of these is an index into its descriptors.
std::vector<int*> descriptors_in(Blueprint& blueprint) {
  std::vector<int*> found = {&blueprint.restraints.cgroup, &blueprint.ssh_agent};
  for (int& stream : blueprint.streams.descriptors) found.push_back(&stream);
  for (int& tasks : blueprint.restraints.task_files) found.push_back(&tasks);
  std::erase_if(found, [](const int* descriptor) { return *descriptor < 0; });
  return found;
}

}  // namespace

FilePlan layout_of(const FilePlan& plan) {
  return {.home = plan.home,
          .lasting_home = plan.lasting_home,
          .working_directory = plan.working_directory,
          .mounts = plan.mounts,
          .links = plan.links,
          .hidden = plan.hidden,
          .absent = plan.absent,
          .pinned = plan.pinned};
}

BoxMessage to_message(Blueprint blueprint) {
  BoxMessage message{BoxMessage::Kind::blueprint};
  for (int* descriptor : descriptors_in(blueprint)) {
    message.descriptors.push_back(
        must_open(::fcntl(*descriptor, F_DUPFD_CLOEXEC, 0), "cannot hand the box a descriptor"));
    *descriptor = static_cast<int>(message.descriptors.size()) - 1;
  }
  message.text = sandbox::encode(blueprint);
  return message;
}

Blueprint to_blueprint(const BoxMessage& message) {
  auto blueprint = sandbox::decode<Blueprint>(message.text);
  if (!blueprint) throw Failure("the box's first process cannot read its blueprint");
  for (int* descriptor : descriptors_in(*blueprint)) *descriptor = message.descriptors.at(*descriptor).get();
  return std::move(*blueprint);
}

}  // namespace weir::launcher
