# Each rows/NAME.cpp defines NAME_row(). This writes the list that main() offers.
file(GLOB row_files CONFIGURE_DEPENDS rows/*.cpp)
set(declarations "")
set(entries "")
foreach(row_file ${row_files})
  get_filename_component(row ${row_file} NAME_WE)
  string(APPEND declarations "void ${row}_row(const Effort& effort);\n")
  string(APPEND entries "{\"${row}\", ${row}_row}, ")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/bench_rows.inc
     CONTENT "${declarations}std::vector<Row> all_rows() { return {${entries}}; }\n")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weir-bench ${sources} ${row_files})
target_link_libraries(weir-bench PRIVATE weir_lab)
weir_unite(weir-bench)
# Only the load has to be fast, and the rest builds in half the time this way.
target_compile_options(weir-bench PRIVATE -O0 -U_FORTIFY_SOURCE)
set_source_files_properties(load.cpp PROPERTIES COMPILE_OPTIONS -O2)
