#include "support/matrix.hpp"

#include <algorithm>

#include "support/threads.hpp"

namespace widrow::detail {

template <class T>
void multiply_parallel(const kernels::Product<T>& p) {
  constexpr std::size_t height = 288;
  constexpr std::size_t depth = 8192;
  const std::size_t down = (p.m + height - 1) / height;
  const std::size_t width = std::clamp<std::size_t>(round_up(p.n * down / 8, 64), 64, 1024);
  const std::size_t across = (p.n + width - 1) / width;
  const double work = static_cast<double>(p.m * p.n) * static_cast<double>(p.k);
  if (work < parallel_from) return multiply(p);
  parallel_for(down * across, work, [&](std::size_t task) {
    const std::size_t i = task / across * height;
    const std::size_t j = task % across * width;
    kernels::Product<T> part = p;
    part.m = std::min(height, p.m - i);
    part.n = std::min(width, p.n - j);
    part.c += i * p.c_row + j;
    if (p.start != nullptr) part.start += i * p.start_row + j;
    for (std::size_t k = 0; k < p.k; k += depth) {
      poll();
      part.k = std::min(depth, p.k - k);
      part.a.data = p.a.data + i * p.a.row + k * p.a.column;
      part.b.data = p.b.data + k * p.b.row + j * p.b.column;
      multiply(part);
      part.start = part.c;
      part.start_row = p.c_row;
    }
  });
}

template void multiply_parallel(const kernels::Product<float>&);
template void multiply_parallel(const kernels::Product<double>&);

}  // namespace widrow::detail
