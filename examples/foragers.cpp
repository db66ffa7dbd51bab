// A simulation whose agents learn online. Foragers meet berries, and each learns from its own
// meals which to eat. Halfway through the season the rule turns round, and they learn again.
#include <widrow/widrow.hpp>

#include <array>
#include <cstdio>
#include <random>
#include <vector>

namespace {

/// Redness and size, from -1 to 1.
using Berry = std::array<float, 2>;

class Forager {
 public:
  explicit Forager(std::uint64_t seed)
      : brain_({.hidden = {12},
                .activation = widrow::Activation::tanh,
                .output = widrow::Activation::linear,
                .learning_rate = 0.1,
                .random_state = seed}) {
    learn({0, 0}, 0.5F);  // the first step settles the shapes, and float32
  }

  [[nodiscard]] bool wants(const Berry& berry) const {
    std::array<float, 1> appetite{};
    brain_.predict(berry, appetite);  // no lock and no allocation
    return appetite[0] > 0.5F;
  }

  void learn(const Berry& berry, float reward) {
    brain_.partial_fit(widrow::View(berry, {1, 2}), std::array{reward});
  }

 private:
  widrow::MLP brain_;
};

}  // namespace

int main() try {
  std::vector<Forager> foragers;
  constexpr std::size_t flock = 20;
  foragers.reserve(flock);
  for (std::uint64_t seed = 0; seed < flock; ++seed) foragers.emplace_back(seed);
  std::mt19937 world(1994);  // NOLINT(bugprone-random-generator-seed): a repeatable season
  const auto chance = [&] { return static_cast<float>(world() >> 8) * 0x1p-24F; };

  constexpr int weeks = 8;
  constexpr int meals = 2000;
  double share_right = 0;
  for (int week = 1; week <= weeks; ++week) {
    int right = 0;
    for (Forager& forager : foragers) {
      for (int meal = 0; meal < meals; ++meal) {
        const Berry berry{2 * chance() - 1, 2 * chance() - 1};
        const bool wholesome = (berry[0] * berry[1] > 0) == (week <= weeks / 2);
        const bool wanted = forager.wants(berry);
        right += wanted == wholesome ? 1 : 0;
        if (wanted || chance() < 0.3F) forager.learn(berry, wholesome ? 1 : 0);
      }
    }
    share_right = right / static_cast<double>(meals * foragers.size());
    std::printf("week %d: %.0f%% of choices right\n", week, 100 * share_right);
  }
  return share_right > 0.85 ? 0 : 1;
} catch (const widrow::Error& error) {
  std::puts(error.what());
  return 1;
}
