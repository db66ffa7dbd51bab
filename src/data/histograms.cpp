#include "data/histograms.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "platform/random.hpp"

namespace widrow::detail {
namespace {

/// So many rows give a spread to 3%, which is closer than training can tell.
constexpr std::size_t sample_rows = 1024;
/// A batch's bins hold at most one part in so many of the weight, unless it has a single value.
constexpr std::size_t fine_parts = 64;
/// The share of a normal distribution that lies within one deviation.
constexpr double within_a_spread = 0.6827;
/// The map bends so many spreads from the median, which leaves normal data straight but for 6
/// values in 100,000. With the same length of tail, that goes on as knee (1 + ln(z / knee)).
constexpr double knee = 4;
/// Sums of shares that differ by less are taken as equal, however they were rounded.
constexpr double slack = 1e-6;

/// The spread, from the distance that holds 68% of the values and the one that holds half. It is
/// the first, unless over a third of the rows hold a far code. Skewed and two-peaked columns reach
/// ratios of knee^2; from there on, the spread falls back as fast as the ratio grows.
double bulk_of(double most, double half) {
  const double turn = knee * knee * half;
  return most <= turn ? most : std::max(half, turn * (turn / most));
}

struct Draw {
  std::size_t row;
  double share;
};

/// All rows that have weight, or one from each of `sample_rows` equal stretches of their weight.
template <class T>
Buffer<Draw> sample_of(const WeightedRows<T>& table, std::span<const std::uint32_t> order) {
  const std::size_t count = order.empty() ? table.rows : order.size();
  const auto each_row = [&](const auto& visit) {
    paced(count, 1, [&](std::size_t i) {
      const std::size_t row = order.empty() ? i : order[i];
      if (table.weight(row) > 0) visit(row, table.weight(row));
    });
  };
  double total = 0;
  std::size_t weighty = 0;
  each_row([&](std::size_t /*row*/, double weight) { total += weight, ++weighty; });
  Buffer<Draw> sample;
  if (weighty <= sample_rows) {
    each_row([&](std::size_t row, double weight) { sample.push_back({row, weight / total}); });
    return sample;
  }
  Stream stream(0, 0);  // even steps could match a period of the data
  double next = stream.uniform();
  double passed = 0;
  each_row([&](std::size_t row, double weight) {
    for (passed += weight; next < passed / total * sample_rows;) {
      sample.push_back({row, 1.0 / sample_rows});
      next = static_cast<double>(sample.size()) + stream.uniform();
    }
  });
  return sample;
}

/// Merges each bin into the one before it, wherever `belong(that one, this one)`.
template <class Bins, class Belong>
void merge_runs(Bins& bins, const Belong& belong) {
  std::size_t last = 0;
  for (std::size_t k = 1; k < bins.size(); ++k) {
    belong(bins[last], bins[k]) ? bins[last].absorb(bins[k]) : void(bins[++last] = bins[k]);
  }
  bins.resize(last + 1);
}

/// Sorts by mean, and leaves equal ones in their order. Comparisons would be mispredicted half the
/// time, so many bins are first dealt out by each byte of their means as floats.
template <class Bin>
void sort_bins(Buffer<Bin>& bins) {
  const std::size_t n = bins.size();
  const auto lower = [](const Bin& a, const Bin& b) { return a.mean < b.mean; };
  if (n < 96) {
    for (std::size_t k = 1; k < n; ++k) {
      const Bin bin = bins[k];
      std::size_t at = k;
      for (; at > 0 && lower(bin, bins[at - 1]); --at) bins[at] = bins[at - 1];
      bins[at] = bin;
    }
    return;
  }
  Scratch scratch;
  auto* keys = scratch.take<std::uint64_t>(2 * n);  // the float, then the bin's place
  std::uint64_t* dealt = keys + n;
  Bin* given = scratch.take<Bin>(n);
  std::array<std::array<std::uint32_t, 256>, 4> places{};
  for (std::size_t k = 0; k < n; ++k) {
    given[k] = bins[k];
    auto key =
        std::bit_cast<std::uint32_t>(static_cast<float>(std::clamp(bins[k].mean, -3e38, 3e38)));
    key ^= (0 - (key >> 31)) | 1U << 31;
    keys[k] = std::uint64_t{key} << 32 | k;
    for (std::size_t byte = 0; byte < 4; ++byte) ++places[byte][key >> 8 * byte & 255];
  }
  for (std::size_t byte = 0; byte < 4; ++byte, std::swap(keys, dealt)) {
    auto& place = places[byte];
    std::exclusive_scan(place.begin(), place.end(), place.begin(), 0U);
    for (std::size_t k = 0; k < n; ++k) dealt[place[keys[k] >> (32 + 8 * byte) & 255]++] = keys[k];
  }
  for (std::size_t k = 0; k < n; ++k) bins[k] = given[static_cast<std::uint32_t>(keys[k])];
  if (!std::ranges::is_sorted(bins, lower)) std::ranges::stable_sort(bins, lower);
}

/// Calls `body(column, bins)` for each column, with empty bins to work in.
template <class Bins, class Body>
void for_columns(std::size_t columns, std::size_t bins_each, const Body& body) {
  constexpr std::size_t sorting_work = 1000;
  parallel_ranges(columns, 16, static_cast<double>(columns * bins_each * sorting_work),
                  [&](std::size_t column, std::size_t end) {
                    Bins bins;
                    bins.reserve(bins_each);
                    for (; column < end; ++column, bins.clear()) body(column, bins);
                  });
}

}  // namespace

template <class T>
Histograms<T>::Histograms(std::size_t n, FunctionRef<std::size_t(std::size_t)> bins)
    : starts_(n + 1) {
  for (std::size_t j = 0; j < n; ++j) starts_[j + 1] = starts_[j] + bins(j);
  means_ = cleared<T>(starts_[n]);
  shares_ = cleared<float>(starts_[n]);
}

template <class T>
Histograms<T>::Histograms(const WeightedRows<T>& table, std::span<const std::uint32_t> order) {
  const Buffer<Draw> sample = sample_of(table, order);
  // A sparse sample is dealt out to its columns first.
  Buffer<std::size_t> ends(table.sparse ? table.columns + 1 : 0);
  Bins dealt;
  double total = 0;
  if (table.sparse) {
    for (const Draw& draw : sample)
      table.for_nonzeros(draw.row, [&](std::size_t j, T /*value*/) { ++ends[j]; });
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    dealt.resize(ends.back());
    for (auto draw = sample.rbegin(); draw != sample.rend(); total += draw++->share) {
      table.for_nonzeros(draw->row,
                         [&](std::size_t j, T value) { dealt[--ends[j]] = {value, draw->share}; });
    }
  }
  // Any two neighbours hold more than a part between them, and rare values lie on two sides.
  *this = Histograms(table.columns, [&](std::size_t j) {
    return std::min(table.sparse ? ends[j + 1] - ends[j] + 3 : sample.size(), 2 * fine_parts);
  });
  const std::size_t each = table.sparse ? 1 + dealt.size() / table.columns : sample.size();
  for_columns<Bins>(table.columns, each, [&](std::size_t j, Bins& bins) {
    Bin zeros{0, 0};  // they need no sorting
    if (table.sparse) {
      bins.assign(dealt.begin() + ends[j], dealt.begin() + ends[j + 1]);
      zeros.share = bins.size() < sample.size() ? total : 0;
      for (const Bin& bin : bins) zeros.share -= bin.share;
    } else {
      for (const auto [row, share] : sample) {
        table[row][j] == 0 ? void(zeros.share += share) : bins.push_back({table[row][j], share});
      }
    }
    if (zeros.share > 0) bins.push_back(zeros);
    sort_bins(bins);
    merge_runs(bins, [](Bin a, Bin b) { return a.mean == b.mean; });
    merge_runs(bins, [](Bin a, Bin b) { return (a.share + b.share) * fine_parts < 1 + slack; });
    write(j, bins);
  });
  if (sample.size() == sample_rows) find_rare_values(table);
}

/// Looks through all rows of the columns that were constant in the sample.
template <class T>
void Histograms<T>::find_rare_values(const WeightedRows<T>& table) {
  struct Search {
    std::size_t column;
    T usual;
    std::array<Bin, 2> sides{};
  };
  Buffer<Search> searches;
  for (std::size_t j = 0; j < table.columns; ++j) {
    if (shares_[starts_[j] + 1] == 0) searches.push_back({j, means_[starts_[j]]});
  }
  // In sparse rows, a search for what is not 0 waits for the values that come to its column.
  const auto seeks_zeros = [&](const Search& search) { return !table.sparse || search.usual != 0; };
  const auto waiting = std::stable_partition(searches.begin(), searches.end(), seeks_zeros);
  Buffer<std::size_t> of_column(table.sparse ? table.columns : 0, searches.size());
  for (auto search = waiting; search != searches.end(); ++search)
    of_column[search->column] = search - searches.begin();
  double total = 0;
  paced(searches.empty() ? 0 : table.rows, table.width(), [&](std::size_t row) {
    const double weight = table.weight(row);
    if (weight == 0) return;
    total += weight;
    const auto note = [&](Search& search, T x) {
      if (x != search.usual) search.sides[x < search.usual ? 0 : 1].absorb({x, weight});
    };
    for (auto search = searches.begin(); search != waiting; ++search)
      note(*search, table.at(row, search->column));
    if (!table.sparse) return;
    table.for_nonzeros(row, [&](std::size_t j, T x) {
      if (of_column[j] < searches.size()) note(searches[of_column[j]], x);
    });
  });
  Bins bins;
  for (const auto& [column, usual, sides] : searches) {
    const auto [below, above] = sides;
    bins = {{below.mean, below.share / total}, {usual, 1}, {above.mean, above.share / total}};
    write(column, bins);
  }
}

template <class T>
void Histograms<T>::read(std::size_t column, double weight, Bins& bins) const {
  for (std::size_t k = starts_[column]; k < starts_[column + 1] && shares_[k] > 0; ++k) {
    bins.push_back({means_[k], shares_[k] * weight});
  }
}

template <class T>
void Histograms<T>::write(std::size_t column, const Bins& bins) {
  std::size_t k = starts_[column];
  for (const Bin& bin : bins) {
    if (static_cast<float>(bin.share) == 0) continue;
    means_[k] = static_cast<T>(bin.mean);
    shares_[k++] = static_cast<float>(bin.share);
  }
}

template <class T>
Histograms<T> Histograms<T>::blended(const Histograms& batch, double share) const {
  if (!*this) return batch;
  Histograms all(columns(), [&](std::size_t j) { return room(j) + batch.room(j); });
  for_columns<Bins>(columns(), all.mean_room(), [&](std::size_t j, Bins& bins) {
    read(j, 1 - share, bins);
    batch.read(j, share, bins);
    std::erase_if(bins, [](Bin bin) { return bin.share == 0; });
    std::ranges::sort(bins, std::less{});
    merge_runs(bins, [](Bin a, Bin b) { return a.mean == b.mean; });
    all.write(j, bins);
  });
  return all;
}

template <class T>
Histograms<T> Histograms<T>::coarsened() const {
  // Light neighbours merge first, which keeps the bins about equal in weight. The gap counts only
  // by its fourth root: enough to keep a far code or a heavy tie out of its neighbour's mean, but
  // not to spend the bins on a long tail. The fourth power of that cost gives the same order.
  const auto cost = [](Bin a, Bin b) {
    const double square = (a.share + b.share) * (a.share + b.share);
    return square * square * (b.mean / 2 - a.mean / 2);
  };
  Histograms few(columns(), [&](std::size_t j) {
    const float* shares = &shares_[starts_[j]];
    return std::find(shares, shares + std::min(room(j), kept_bins), 0) - shares;
  });
  for_columns<Bins>(columns(), mean_room(), [&](std::size_t j, Bins& bins) {
    read(j, 1, bins);
    if (bins.size() <= kept_bins) return few.write(j, bins);
    Buffer<double> costs(bins.size() - 1);
    for (std::size_t k = 0; k < costs.size(); ++k) costs[k] = cost(bins[k], bins[k + 1]);
    while (bins.size() > kept_bins) {
      const std::size_t k = std::ranges::min_element(costs) - costs.begin();
      bins[k].absorb(bins[k + 1]);
      bins.erase(bins.begin() + k + 1);
      costs.erase(costs.begin() + k);
      if (k > 0) costs[k - 1] = cost(bins[k - 1], bins[k]);
      if (k < costs.size()) costs[k] = cost(bins[k], bins[k + 1]);
    }
    few.write(j, bins);
  });
  return few;
}

/// The first bin with which `share` of the weight is reached.
template <class T>
double Histograms<T>::quantile(const Bins& sorted, double share) {
  double left = 0;
  for (const Bin& bin : sorted) left += (share - slack) * bin.share;
  for (const Bin& bin : sorted) {
    left -= bin.share;
    if (left <= 0) return bin.mean;
  }
  return 0;
}

template <class T>
Scaler<T> Histograms<T>::scaler(bool center, double least_deviation) const {
  constexpr double most = std::numeric_limits<T>::max();
  const std::size_t n = columns();
  const Buffer<T> zeros(n);
  Scaler<T> scaler{zeros, zeros, zeros, zeros, static_cast<T>(knee), Buffer<std::uint8_t>(n)};
  Bins bins;
  Bins distances;
  Bins ordered;
  paced(n, 16 * mean_room(), [&](std::size_t j) {
    bins.clear();
    distances.clear();
    read(j, 1, bins);
    const double median = center ? quantile(bins, 0.5) : 0;
    // The median's own rows, and its rounding, say nothing of the spread. Without them a rare
    // count keeps its size, where a deviation would blow it up.
    for (const auto [mean, share] : bins) {
      const double distance = std::abs(mean - median);
      if (distance > std::numeric_limits<T>::epsilon() * std::abs(median))
        distances.push_back({distance, share});
    }
    // They fall and then rise, so they need no sorting.
    const auto rising = std::ranges::min_element(distances, {}, &Bin::mean);
    ordered.resize(distances.size());
    std::merge(std::make_reverse_iterator(rising), distances.rend(), rising, distances.end(),
               ordered.begin(), [](Bin a, Bin b) { return a.mean < b.mean; });
    const double spread = bulk_of(quantile(ordered, within_a_spread), quantile(ordered, 0.5));
    const double unit = 1.0 / factor_of<T>(spread, median, j);
    scaler.low[j] = static_cast<T>(std::max(median - knee * unit, -most));
    scaler.high[j] = static_cast<T>(std::min(median + knee * unit, most));
    // The mean and deviation of the column, if it were cut off at its limits, in spreads.
    double mean = 0;
    double square = 0;
    for (const Bin& bin : bins) {
      const double z = std::clamp((bin.mean - median) / unit, -knee, knee);
      mean += center ? bin.share * z : 0;
      square += bin.share * z * z;
    }
    const double deviation =
        std::max(std::sqrt(std::max(square - mean * mean, 0.0)), least_deviation);
    scaler.offset[j] = static_cast<T>(median + mean * unit);
    scaler.factor[j] = factor_of<T>(spread * deviation, median, j);
    scaler.idle[j] = spread == 0 ? 1 : 0;
  });
  return scaler;
}

template <class T>
template <class Visit>
void Histograms<T>::for_scaled_bins(const Scaler<T>& scaler, const Visit& visit) const {
  paced(columns(), mean_room(), [&](std::size_t j) {
    for (std::size_t k = starts_[j]; k < starts_[j + 1] && shares_[k] > 0; ++k) {
      visit(j, scaler.at(means_[k], j), shares_[k]);
    }
  });
}

template <class T>
Buffer<double> Histograms<T>::means(const Scaler<T>& scaler) const {
  Buffer<double> sums(columns());
  for_scaled_bins(scaler, [&](std::size_t j, double z, double share) { sums[j] += share * z; });
  return sums;
}

template <class T>
double Histograms<T>::power(const Scaler<T>& scaler) const {
  double sum = 0;
  for_scaled_bins(scaler, [&](std::size_t /*j*/, double z, double share) { sum += share * z * z; });
  return sum;
}

template class Histograms<float>;
template class Histograms<double>;

}  // namespace widrow::detail
