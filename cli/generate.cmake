# Each cli/commands/NAME.cpp defines NAME_command(). This writes the list that main() offers.
file(GLOB command_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/commands/*.cpp)
set(declarations "")
set(calls "")
foreach(command_file ${command_files})
  get_filename_component(command ${command_file} NAME_WE)
  string(APPEND declarations "Command ${command}_command();\n")
  string(APPEND calls "${command}_command(), ")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/commands.inc
     CONTENT "${declarations}std::vector<Command> all_commands() { return {${calls}}; }\n")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/version.inc CONTENT "\"${PROJECT_VERSION}\"\n")
