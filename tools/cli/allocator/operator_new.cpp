// mimalloc's own `new`, where it is built as C, aborts without a word when memory runs out. This one throws.
#include <mimalloc.h>

#include <new>

void* operator new(std::size_t size) {
  void* block = mi_malloc(size);
  if (!block) throw std::bad_alloc();
  return block;
}

void* operator new[](std::size_t size) { return operator new(size); }
