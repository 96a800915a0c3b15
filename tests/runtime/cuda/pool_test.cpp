// The CUDA module's pool, over a mock of the few calls of the runtime that it makes.
#include "engine/runtime/cuda/module/pool.h"

#include <atomic>
#include <catch2/catch.hpp>
#include <future>

namespace {

struct Runtime {
  std::atomic<bool> is_recording = false;
  std::string calls;
  std::byte memory{};
};

Runtime& runtime() {
  static Runtime mock;
  return mock;
}

cudaError_t note(const char* call) {
  runtime().calls += call;
  return cudaSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the runtime's own declarations
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "an error"; }
cudaError_t cudaGetDevice(int*) { return cudaSuccess; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*) { return cudaSuccess; }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return cudaSuccess; }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return cudaSuccess; }
cudaError_t cudaFree(void*) { return note("free;"); }
cudaError_t cudaFreeAsync(void*, cudaStream_t) { return note("free in order;"); }
cudaError_t cudaMallocFromPoolAsync(void** ptr, size_t, cudaMemPool_t, cudaStream_t) {
  *ptr = &runtime().memory;
  return note("allocate;");
}
cudaError_t cudaDeviceSynchronize() {
  return runtime().is_recording ? cudaErrorStreamCaptureUnsupported : note("wait;");
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)

namespace shapewright::exec::gpu {
namespace {

/// Its one allocation has been let go of.
std::shared_ptr<Pool> used_pool() {
  auto pool = std::make_shared<Pool>(0);
  pool->allocate(1, nullptr);
  runtime().calls.clear();
  return pool;
}

TEST_CASE("memory is freed in the order of the next allocation's stream, and at the end after a wait") {
  const auto pool = used_pool();
  auto kept = pool->allocate(1, nullptr);
  pool->close();
  kept.reset();
  CHECK(runtime().calls == "free in order;allocate;wait;wait;free;");
}

TEST_CASE("freeing waits for the device after another executor's recording has ended") {
  const auto pool = used_pool();
  std::shared_lock recording(recording_lock());
  runtime().is_recording = true;
  auto closed = std::async(std::launch::async, [&] { pool->close(); });
  CHECK(closed.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout);
  runtime().is_recording = false;
  recording.unlock();
  closed.get();
  CHECK(runtime().calls == "wait;free;");
}

TEST_CASE("memory is not freed if the caller's own recording prevents the wait") {
  const auto pool = used_pool();
  runtime().is_recording = true;
  pool->close();
  runtime().is_recording = false;
  CHECK(runtime().calls.empty());
}

}  // namespace
}  // namespace shapewright::exec::gpu
