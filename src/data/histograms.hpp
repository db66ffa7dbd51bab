#pragma once

#include <span>

#include "data/scaler.hpp"
#include "data/weighted_rows.hpp"

namespace widrow::detail {

/// The distribution of each column, as a few bins that each have a mean and a share of the weight
/// (after Ben-Haim and Tom-Tov 2010). Unlike moments, it tells the bulk from the tails.
template <class T>
class Histograms {
 public:
  Histograms() = default;
  /// Of a batch, in fine bins. A large one is sampled evenly along `order`, which lists its rows
  /// of positive weight, or is empty for the rows as they come.
  explicit Histograms(const WeightedRows<T>& table, std::span<const std::uint32_t> order = {});

  explicit operator bool() const { return !starts_.empty(); }

  /// Of all the data, of which `batch` makes up `share`.
  [[nodiscard]] Histograms blended(const Histograms& batch, double share) const;
  /// In the few bins that a model keeps.
  [[nodiscard]] Histograms coarsened() const;

  /// The map that is straight through the bulk of each column, which it gives a deviation of 1 and
  /// with `center` a mean of 0, and logarithmic in the tails. A deviation of fewer spreads than
  /// `least_deviation` counts as that many, so that rare values are not blown up.
  [[nodiscard]] Scaler<T> scaler(bool center, double least_deviation) const;
  /// The mean of each scaled column, and the mean squared length of a scaled row.
  [[nodiscard]] Buffer<double> means(const Scaler<T>& scaler) const;
  [[nodiscard]] double power(const Scaler<T>& scaler) const;

  template <class Archive>
  void persist(Archive& archive, std::string_view name, std::size_t columns) {
    archive.nested(name, [&] {
      if (archive.loading() ? !archive.has("means") : !*this) return;
      if (!archive.loading()) {
        archive.keep("means", padded_rows(means_));
        return archive.keep("shares", padded_rows(shares_));
      }
      Matrix<T> means;
      Matrix<float> shares;
      archive("means", means);
      archive("shares", shares);
      archive.require(means.rows() == columns && shares.view().shape() == means.view().shape(),
                      "means");
      *this = Histograms(columns, [&](std::size_t j) {
        return std::find_if(shares[j], shares[j + 1], [](float share) { return share <= 0; }) -
               shares[j];
      });
      for (std::size_t j = 0; j < columns; ++j) {
        archive.require(room(j) > 0, "shares");
        std::copy_n(means[j], room(j), &means_[starts_[j]]);
        std::copy_n(shares[j], room(j), &shares_[starts_[j]]);
      }
    });
  }

 private:
  struct Bin {
    double mean;
    double share;

    auto operator<=>(const Bin&) const = default;
    void absorb(Bin other) {
      share += other.share;
      // Halved, since the difference could overflow.
      mean += (other.mean / 2 - mean / 2) * (other.share / share) * 2;
    }
  };
  using Bins = Buffer<Bin>;

  /// With room for `bins(column)` in each.
  Histograms(std::size_t n, FunctionRef<std::size_t(std::size_t)> bins);
  [[nodiscard]] std::size_t columns() const { return starts_.size() - 1; }
  [[nodiscard]] std::size_t room(std::size_t j) const { return starts_[j + 1] - starts_[j]; }
  [[nodiscard]] std::size_t mean_room() const { return means_.size() / columns(); }
  /// A row for each column, as a file holds them.
  template <class U>
  [[nodiscard]] Array padded_rows(const Buffer<U>& values) const {
    Array rows = Array::of<U>({columns(), kept_bins});
    std::ranges::fill(rows.values<U>(), 0);
    for (std::size_t j = 0; j < columns(); ++j)
      std::copy_n(&values[starts_[j]], std::min(room(j), kept_bins),
                  &rows.values<U>()[j * kept_bins]);
    return rows;
  }
  /// Appends a column's bins, with their shares times `weight`.
  void read(std::size_t column, double weight, Bins& bins) const;
  void write(std::size_t column, const Bins& bins);
  /// Calls `visit(column, scaled mean, share)` for each bin.
  template <class Visit>
  void for_scaled_bins(const Scaler<T>& scaler, const Visit& visit) const;
  void find_rare_values(const WeightedRows<T>& table);
  static double quantile(const Bins& sorted, double share);

  static constexpr std::size_t kept_bins = 16;

  /// Each column's bins, in rising order. Unused ones come last, and have no share. Most columns of
  /// sparse data need very few.
  Buffer<std::size_t> starts_;
  Buffer<T> means_;
  Buffer<float> shares_;
};

}  // namespace widrow::detail
