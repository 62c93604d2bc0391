#include "server/certificates/upkeep.h"

#include <cstdlib>
#include <future>
#include <new>

#include <gtest/gtest.h>

#include "base/temp_folder.h"
#include "tls/cert/await.h"
#include "tls/cert/self_signed.h"

// Counts this thread's allocations, which any copy of the cache or list of its names would show in.
static thread_local size_t allocated_bytes = 0;

void* operator new(size_t size) {
  allocated_bytes += size;
  if (void* block = std::malloc(size)) return block;
  throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace twostep::server {
namespace {

using namespace std::chrono_literals;

/// What the control loop allocates for a tick and a scrape, while `sites` are cached and none changes.
size_t bytes_for_a_tick_and_a_scrape(size_t sites) {
  const TempFolder folder;
  const tls::PemPair pem = tls::make_self_signed();
  runtime::Snapshot snapshot;
  snapshot.tls.stores = {tls::store_of({}, folder.path())};
  for (size_t i = 0; i < sites; ++i) {
    folder.write(std::to_string(i) + ".pem", pem.cert + pem.key);
    EXPECT_TRUE(
        await_site(*snapshot.tls.stores[0]->directories().front(), std::to_string(i), WallClock::now()));
  }
  net::Loop loop;
  CertificateUpkeep upkeep(loop);
  upkeep.adopt(snapshot);
  net::Timer end(loop, [&] { loop.stop(); });
  end.start(1100ms);
  metrics::Registry scrape;

  const size_t before = allocated_bytes;
  loop.run();
  upkeep.report(scrape);
  return allocated_bytes - before;
}

TEST(CertificateUpkeep, TicksAndScrapesDoNotCopyTheCache) {
  constexpr size_t kMany = 1000;
  const size_t for_one = bytes_for_a_tick_and_a_scrape(1);
  EXPECT_LT(bytes_for_a_tick_and_a_scrape(kMany), for_one + kMany);
}

TEST(CertificateUpkeep, DropsAnOldDirectoryOnceUnusedAndOffTheLoop) {
  const TempFolder folder;
  std::promise<void> stuck;
  std::promise<void> freed;
  std::promise<std::future_status> outcome;
  net::Loop loop;
  CertificateUpkeep upkeep(loop);
  auto snapshot = std::make_unique<runtime::Snapshot>();
  snapshot->tls.stores = {tls::store_of({}, folder.path())};
  upkeep.adopt(*snapshot);
  tls::CertificateDirectory* directory = snapshot->tls.stores[0]->directories().front().get();
  const std::weak_ptr<tls::CertificateDirectory> watched = snapshot->tls.stores[0]->directories().front();

  // A loader is stuck until the loop frees it, so the directory's destructor waits for the loop.
  directory->find("a", WallClock::now(), [&] {
    stuck.set_value();
    outcome.set_value(freed.get_future().wait_for(10s));
  });
  stuck.get_future().wait();

  upkeep.adopt(runtime::Snapshot());
  snapshot.reset();  // As the last connection on the old configuration does.
  ASSERT_FALSE(watched.expired());

  const Instant deadline = Clock::now() + 20s;
  net::Timer poll(loop, [&] { loop.stop(); });
  while (!watched.expired() && Clock::now() < deadline) {
    poll.start(20ms);
    loop.run();
  }
  freed.set_value();
  EXPECT_EQ(outcome.get_future().get(), std::future_status::ready);
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace twostep::server
