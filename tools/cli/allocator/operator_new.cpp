// mimalloc's own `new`, where it is built as C, aborts without a word when memory runs out. This one throws.
#include <mimalloc.h>

#include <new>

void* operator new(std::size_t size) {
  void* block = mi_malloc(size);
  if (!block) throw std::bad_alloc();
  return block;
}

void* operator new[](std::size_t size) { return operator new(size); }

void* operator new(std::size_t size, std::align_val_t alignment) {
  void* block = mi_malloc_aligned(size, static_cast<std::size_t>(alignment));
  if (!block) throw std::bad_alloc();
  return block;
}

void* operator new[](std::size_t size, std::align_val_t alignment) { return operator new(size, alignment); }
