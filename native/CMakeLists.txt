# The library for TRITON_PLUGIN_PATHS. It uses MLIR's headers, and Triton's copy of MLIR's code.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/include)
execute_process(COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/match_host.py
                        ${TRITON_EXT_NATIVE} ${generated} ${MLIR_PREFIXES}
                COMMAND_ERROR_IS_FATAL ANY)

add_library(triton_ext_native SHARED Loader.cpp)
list(TRANSFORM MLIR_PREFIXES APPEND /include OUTPUT_VARIABLE headers)
target_include_directories(triton_ext_native PRIVATE ${generated} ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(triton_ext_native SYSTEM PRIVATE ${headers})
target_compile_options(triton_ext_native PRIVATE -fno-rtti -Wall -Wextra
                                                 $<$<BOOL:${TRITON_EXT_WERROR}>:-Werror>)
# By name, so that it binds to whichever libtriton.so loads it.
target_link_directories(triton_ext_native PRIVATE ${TRITON_EXT_NATIVE}/_C)
target_link_libraries(triton_ext_native PRIVATE triton_ext -l:libtriton.so ${CMAKE_DL_LIBS})
target_link_options(triton_ext_native PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                              -Wl,--no-undefined)
set_target_properties(triton_ext_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                   BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
