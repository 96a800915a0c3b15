// To touch fresh memory page by page takes a fifth of a small run, so mimalloc is told to ask for huge pages.
#include <mimalloc.h>

namespace {

void ask_for_large_pages() { mi_option_set_default(mi_option_large_os_pages, 1); }

/// The libraries allocate as they are loaded, and only this list of functions runs before that.
[[gnu::used, gnu::section(".preinit_array")]] void (*const kBeforeLibraries)() = ask_for_large_pages;

}  // namespace
