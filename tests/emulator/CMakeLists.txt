# Properties set here hold in this directory only, so the real CUDA build still sees these files as CUDA.
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
add_backend(_emulated module.cpp emulator.cpp ${cuda_sources})
target_include_directories(_emulated PRIVATE .)
target_compile_options(_emulated PRIVATE -O1 -fno-strict-aliasing -fcf-protection=none)
if(NOT RECPROOF_SANITIZE)
  # A misaligned 16-byte access is a fault on a card, so it is one here.
  target_compile_options(_emulated PRIVATE -fsanitize=alignment -fsanitize-undefined-trap-on-error)
endif()
